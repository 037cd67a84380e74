%C%_libstate_a_SOURCES = \
	%D%/checkpoint.c %D%/checkpoint.h \
	%D%/fd-bundle.c %D%/fd-bundle.h \
	%D%/fd-store.c %D%/fd-store.h \
	%D%/pin-directory.c %D%/pin-directory.h \
	%D%/pinned-file.c %D%/pinned-file.h \
	%D%/saved-file.c %D%/saved-file.h \
	%D%/serialize.c %D%/serialize.h
