%C%_libdaemon_a_SOURCES = \
	%D%/backends.c %D%/backends.h \
	%D%/daemon.c %D%/daemon.h \
	%D%/name-follower.c %D%/name-follower.h
