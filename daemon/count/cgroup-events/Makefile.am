%C%_libcgroup_events_a_SOURCES = \
	%D%/backend.c %D%/backend.h \
	%D%/meter.c %D%/meter.h \
	%D%/meter-totals.c
