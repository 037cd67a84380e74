%C%_libs390_la_SOURCES = \
	%D%/ri-control.c %D%/ri-control.h \
	%D%/ri-cpu.c %D%/ri-cpu.h
