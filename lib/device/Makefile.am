%C%_libdevice_a_SOURCES = \
	%D%/rdma-counter.c %D%/rdma-counter.h \
	%D%/rdma-ports.c %D%/rdma-ports.h \
	%D%/ri-core-file.c \
	%D%/ri-process.c \
	%D%/ri-threads.h
