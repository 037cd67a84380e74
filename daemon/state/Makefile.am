%C%_libstate_a_SOURCES = \
	%D%/checkpoint.c %D%/checkpoint.h \
	%D%/fd-bundle.c %D%/fd-bundle.h \
	%D%/fd-store.c %D%/fd-store.h \
	%D%/serialize.c %D%/serialize.h
