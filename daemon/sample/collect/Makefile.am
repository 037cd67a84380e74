%C%_libcollect_a_SOURCES = \
	%D%/cgroup-filter.c %D%/cgroup-filter.h \
	%D%/collector.c %D%/collector.h \
	%D%/dso-jobs.c %D%/dso-jobs.h \
	%D%/inspector.c %D%/inspector.h \
	%D%/jit-maps.c %D%/jit-maps.h \
	%D%/moved-memory.c %D%/moved-memory.h \
	%D%/read-queue.c %D%/read-queue.h \
	%D%/readers.c %D%/readers.h
