%C%_libcount_a_SOURCES = \
	%D%/accumulator.c %D%/accumulator.h \
	%D%/command-counters.c %D%/command-counters.h \
	%D%/counter-json.h \
	%D%/counter-value.c %D%/counter-value.h \
	%D%/event-group.c %D%/event-group.h \
	%D%/fd-budget.c %D%/fd-budget.h \
	%D%/raw-count.c %D%/raw-count.h \
	%D%/user-mode.c %D%/user-mode.h
