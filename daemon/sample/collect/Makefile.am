%C%_libcollect_a_SOURCES = \
	%D%/cgroup-filter.c %D%/cgroup-filter.h \
	%D%/collector.c %D%/collector.h
