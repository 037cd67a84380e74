%C%_libhermon_a_SOURCES = \
	%D%/backend.c %D%/backend.h \
	%D%/mmio.c %D%/mmio.h \
	%D%/monitor.c %D%/monitor.h
