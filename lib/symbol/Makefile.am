%C%_libsymbol_a_SOURCES = \
	%D%/build-id.c %D%/build-id.h \
	%D%/dso-errors.c %D%/dso-errors.h \
	%D%/dso-finder.c %D%/dso-finder.h \
	%D%/dso-unwinder.c %D%/dso-unwinder.h \
	%D%/map-list.c %D%/map-list.h \
	%D%/maps.c %D%/maps.h \
	%D%/own-vdso.c %D%/own-vdso.h \
	%D%/parser-client.c %D%/parser-client.h \
	%D%/parser-protocol.h \
	%D%/public-file.c %D%/public-file.h \
	%D%/result-reader.c %D%/result-reader.h \
	%D%/stored-location.c %D%/stored-location.h \
	%D%/symbol-set.c %D%/symbol-set.h \
	%D%/symbolizer.c %D%/symbolizer.h
