%C%_libquery_a_SOURCES = \
	%D%/query.c %D%/query.h \
	%D%/redact.c %D%/redact.h \
	%D%/replay.c %D%/replay.h \
	%D%/replay-files.c %D%/replay-files.h \
	%D%/synthesize.c %D%/synthesize.h
