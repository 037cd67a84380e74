%C%_libdaemon_a_SOURCES = \
	%D%/daemon.c %D%/daemon.h
