%C%_libnames_a_SOURCES = \
	%D%/name-channel.c %D%/name-channel.h \
	%D%/name-protocol.h \
	%D%/name-table.c %D%/name-table.h
