%C%_libsymbol_a_SOURCES = \
	%D%/build-id.c %D%/build-id.h \
	%D%/child.c %D%/child.h \
	%D%/failures.c %D%/failures.h \
	%D%/finder.c %D%/finder.h \
	%D%/helper.h \
	%D%/map-list.c %D%/map-list.h \
	%D%/maps.c %D%/maps.h \
	%D%/protocol.h \
	%D%/public-file.c %D%/public-file.h \
	%D%/symbols.c %D%/symbols.h
