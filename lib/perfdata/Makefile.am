%C%_libperfdata_a_SOURCES = \
	%D%/deferred-callchain.c %D%/deferred-callchain.h \
	%D%/event.c %D%/event.h \
	%D%/file-layout.c %D%/file-layout.h \
	%D%/header.c %D%/header.h \
	%D%/input.c %D%/input.h \
	%D%/ordered-events.c %D%/ordered-events.h \
	%D%/record-reader.c %D%/record-reader.h \
	%D%/recording.c %D%/recording.h \
	%D%/replay.c %D%/replay.h \
	%D%/simpleperf.c %D%/simpleperf.h
