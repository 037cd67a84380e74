%C%_libstore_a_SOURCES = \
	%D%/cgroup-accounts.c %D%/cgroup-accounts.h \
	%D%/dso-table.c %D%/dso-table.h \
	%D%/gaps.c %D%/gaps.h \
	%D%/process.c %D%/process.h \
	%D%/processes.c %D%/processes.h \
	%D%/pull-ends.c %D%/pull-ends.h \
	%D%/sample-store.c %D%/sample-store.h \
	%D%/sample-totals.c %D%/sample-totals.h \
	%D%/symbol-cache.c %D%/symbol-cache.h
