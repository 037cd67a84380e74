%C%_libclient_la_SOURCES = \
	%D%/address.h \
	%D%/client.c \
	%D%/counter-state.c %D%/counter-state.h \
	%D%/reader-group.h \
	%D%/snapshot.c %D%/snapshot.h \
	%D%/varlink.c %D%/varlink.h
