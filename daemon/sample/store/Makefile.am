%C%_libstore_a_SOURCES = \
	%D%/cgroup-key.h \
	%D%/dso.c %D%/dso.h \
	%D%/gaps.c %D%/gaps.h \
	%D%/process.c %D%/process.h \
	%D%/processes.c %D%/processes.h \
	%D%/sample-store.c %D%/sample-store.h \
	%D%/sample-totals.c %D%/sample-totals.h \
	%D%/symbol-cache.c %D%/symbol-cache.h
