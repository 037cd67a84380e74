%C%_libcollect_a_SOURCES = \
	%D%/cgroup-filter.c %D%/cgroup-filter.h \
	%D%/collector.c %D%/collector.h \
	%D%/offcpu-sample.c %D%/offcpu-sample.h \
	%D%/offcpu-sweep.c %D%/offcpu-sweep.h
