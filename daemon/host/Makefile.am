%C%_libhost_a_SOURCES = \
	%D%/cgroup-table.c %D%/cgroup-table.h \
	%D%/cgroup-walk.c %D%/cgroup-walk.h \
	%D%/cgroup-watch.c %D%/cgroup-watch.h \
	%D%/cgroupfs.c %D%/cgroupfs.h \
	%D%/cpus.c %D%/cpus.h \
	%D%/uevents.c %D%/uevents.h
