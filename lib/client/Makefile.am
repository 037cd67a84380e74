%C%_libclient_la_SOURCES = \
	%D%/address.h \
	%D%/client.c \
	%D%/counter-state.c %D%/counter-state.h \
	%D%/error-reply.c %D%/error-reply.h \
	%D%/reader-group.h \
	%D%/reading-decoder.c %D%/reading-decoder.h \
	%D%/snapshot.c %D%/snapshot.h \
	%D%/varlink.c %D%/varlink.h
