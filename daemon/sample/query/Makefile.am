%C%_libquery_a_SOURCES = \
	%D%/redact.c %D%/redact.h \
	%D%/replay.c %D%/replay.h \
	%D%/replay-files.c %D%/replay-files.h \
	%D%/store-query.c %D%/store-query.h \
	%D%/synthesize.c %D%/synthesize.h
