%C%_libexport_a_SOURCES = \
	%D%/export-client.c %D%/export-client.h \
	%D%/fd-copy.c %D%/fd-copy.h \
	%D%/output-file.c %D%/output-file.h \
	%D%/progress-output.c %D%/progress-output.h \
	%D%/spool.c %D%/spool.h
