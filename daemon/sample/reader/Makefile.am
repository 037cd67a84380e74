%C%_libreader_a_SOURCES = \
	%D%/dso-search.c %D%/dso-search.h \
	%D%/file-id.c %D%/file-id.h \
	%D%/perf-map.c %D%/perf-map.h \
	%D%/protocol.h \
	%D%/reader.c %D%/reader.h \
	%D%/socket.c %D%/socket.h
