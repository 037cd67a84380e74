%C%_libfetch_a_SOURCES = \
	%D%/dso-jobs.c %D%/dso-jobs.h \
	%D%/perf-map-watcher.c %D%/perf-map-watcher.h \
	%D%/process-scan.c %D%/process-scan.h \
	%D%/read-job.h \
	%D%/read-queue.c %D%/read-queue.h \
	%D%/read-scheduler.c %D%/read-scheduler.h \
	%D%/reader-pool.c %D%/reader-pool.h \
	%D%/reader-process.c %D%/reader-process.h \
	%D%/symbol-fetcher.c %D%/symbol-fetcher.h \
	%D%/table-jobs.c %D%/table-jobs.h
