%C%_librdma_a_SOURCES = \
	%D%/backend.c %D%/backend.h \
	%D%/meter.c %D%/meter.h \
	%D%/port-reader.c %D%/port-reader.h \
	%D%/port-total.c %D%/port-total.h
