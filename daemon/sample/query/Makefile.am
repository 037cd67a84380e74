%C%_libquery_a_SOURCES = \
	%D%/moved-memory.c %D%/moved-memory.h \
	%D%/redact.c %D%/redact.h \
	%D%/replay.c %D%/replay.h \
	%D%/replay-files.c %D%/replay-files.h \
	%D%/store-query.c %D%/store-query.h \
	%D%/sum-samples.c %D%/sum-samples.h \
	%D%/synthesize.c %D%/synthesize.h \
	%D%/worker-fetch.c %D%/worker-fetch.h
