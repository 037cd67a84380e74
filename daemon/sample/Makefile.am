%C%_libsample_a_SOURCES = \
	%D%/preflight.c %D%/preflight.h \
	%D%/reconcile.c %D%/reconcile.h \
	%D%/sampling.c %D%/sampling.h \
	%D%/schedule.c %D%/schedule.h \
	%D%/status.c %D%/status.h
