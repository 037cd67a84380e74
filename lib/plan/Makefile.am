%C%_libplan_a_SOURCES = \
	%D%/counters.c %D%/counters.h \
	%D%/demand.c %D%/demand.h \
	%D%/forecast.c %D%/forecast.h \
	%D%/holders.c %D%/holders.h \
	%D%/packer.c %D%/packer.h \
	%D%/planner.c %D%/planner.h \
	%D%/search.c %D%/search.h \
	%D%/selftest.c %D%/selftest.h \
	%D%/selftest-samples.c \
	%D%/trial.c %D%/trial.h \
	%D%/workloads.c %D%/workloads.h
