%C%_libbase_a_SOURCES = \
	%D%/bpf-load.c %D%/bpf-load.h \
	%D%/log.c %D%/log.h \
	%D%/privileges.c %D%/privileges.h \
	%D%/self-exec.c %D%/self-exec.h \
	%D%/thread.h \
	%D%/workers.c %D%/workers.h
