%C%_libconfig_a_SOURCES = \
	%D%/cgroup-readers.c %D%/cgroup-readers.h \
	%D%/configuration.c %D%/configuration.h \
	%D%/last-good.c %D%/last-good.h
