%C%_libreader_a_SOURCES = \
	%D%/debug-file.c %D%/debug-file.h \
	%D%/dso-search.c %D%/dso-search.h \
	%D%/found-file.c %D%/found-file.h \
	%D%/perf-map.c %D%/perf-map.h \
	%D%/reader.c %D%/reader.h
