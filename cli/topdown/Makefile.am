%C%_libtopdown_a_SOURCES = \
	%D%/descent.c %D%/descent.h \
	%D%/location.c %D%/location.h \
	%D%/pass.c %D%/pass.h \
	%D%/print.c %D%/print.h \
	%D%/run.c %D%/run.h
