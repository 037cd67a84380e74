%C%_libcommon_a_SOURCES = \
	%D%/events.c %D%/events.h \
	%D%/fields.c %D%/fields.h \
	%D%/live-profile.c %D%/live-profile.h \
	%D%/number.c %D%/number.h \
	%D%/output.c %D%/output.h \
	%D%/readings.c %D%/readings.h \
	%D%/registers.c %D%/registers.h \
	%D%/sampling.c %D%/sampling.h \
	%D%/table.c %D%/table.h \
	%D%/timed-sampling.c %D%/timed-sampling.h \
	%D%/verb.h \
	%D%/waiter.c %D%/waiter.h
