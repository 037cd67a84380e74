%C%_libbase_la_SOURCES = \
	%D%/array.c %D%/array.h \
	%D%/bisect.h \
	%D%/bitmap.c %D%/bitmap.h \
	%D%/buffer.c %D%/buffer.h \
	%D%/capability.c %D%/capability.h \
	%D%/cleanup.h \
	%D%/clock.h \
	%D%/container-names.c %D%/container-names.h \
	%D%/decimal.c %D%/decimal.h \
	%D%/duration.c %D%/duration.h \
	%D%/error.c %D%/error.h \
	%D%/escape.c %D%/escape.h \
	%D%/file.c %D%/file.h \
	%D%/hash.h \
	%D%/hashmap.c %D%/hashmap.h \
	%D%/id-map.h \
	%D%/json-reader.c %D%/json-reader.h \
	%D%/json-writer.c %D%/json-writer.h \
	%D%/list.h \
	%D%/log-level.h \
	%D%/loop.h \
	%D%/prioq.c %D%/prioq.h \
	%D%/realtime-offset.h \
	%D%/sandbox.c %D%/sandbox.h \
	%D%/socket-options.h \
	%D%/sort.h \
	%D%/string-pool.c %D%/string-pool.h \
	%D%/suggestion.c %D%/suggestion.h \
	%D%/suggestion-list.c %D%/suggestion-list.h \
	%D%/text.c %D%/text.h \
	%D%/timestamp.c %D%/timestamp.h \
	%D%/varint.h
