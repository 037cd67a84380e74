%C%_libexport_a_SOURCES = \
	%D%/export-client.c %D%/export-client.h \
	%D%/output-file.c %D%/output-file.h \
	%D%/progress-output.c %D%/progress-output.h
