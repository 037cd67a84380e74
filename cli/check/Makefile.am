%C%_libcheck_a_SOURCES = \
	%D%/host.c %D%/host.h \
	%D%/models.c %D%/models.h \
	%D%/summary.c %D%/summary.h
