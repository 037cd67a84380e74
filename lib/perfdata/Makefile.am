%C%_libperfdata_a_SOURCES = \
	%D%/deferred-callchains.c %D%/deferred-callchains.h \
	%D%/file-evsel.c %D%/file-evsel.h \
	%D%/file-layout.c %D%/file-layout.h \
	%D%/file-replay.c %D%/file-replay.h \
	%D%/input-file.c %D%/input-file.h \
	%D%/ordered-events.c %D%/ordered-events.h \
	%D%/perf-header.c %D%/perf-header.h \
	%D%/record-reader.c %D%/record-reader.h \
	%D%/recording.c %D%/recording.h \
	%D%/simpleperf.c %D%/simpleperf.h
