%C%_libexport_a_SOURCES = \
	%D%/export-client.c %D%/export-client.h \
	%D%/export-job.c %D%/export-job.h \
	%D%/fd-copy.c %D%/fd-copy.h \
	%D%/output-file.c %D%/output-file.h \
	%D%/page-additions.c %D%/page-additions.h \
	%D%/page-counters.c %D%/page-counters.h \
	%D%/progress-output.c %D%/progress-output.h \
	%D%/spool.c %D%/spool.h
