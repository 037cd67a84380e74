%C%_libvarlink_a_SOURCES = \
	%D%/call.c %D%/call.h \
	%D%/client-socket.c %D%/client-socket.h \
	%D%/connection.c %D%/connection.h \
	%D%/listener.c %D%/listener.h \
	%D%/peer.c %D%/peer.h \
	%D%/quota.c %D%/quota.h \
	%D%/server.c %D%/server.h
