%C%_libsample_a_SOURCES = \
	%D%/sampling.c %D%/sampling.h \
	%D%/status.c %D%/status.h
