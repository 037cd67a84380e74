%C%_libprotocol_a_SOURCES = \
	%D%/messages.h \
	%D%/proc-maps.c %D%/proc-maps.h \
	%D%/reader-socket.c %D%/reader-socket.h
