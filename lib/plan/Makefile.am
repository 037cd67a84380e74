%C%_libplan_a_SOURCES = \
	%D%/affinity.c %D%/affinity.h \
	%D%/count-test.c %D%/count-test.h \
	%D%/counter-model.c %D%/counter-model.h \
	%D%/event-search.c %D%/event-search.h \
	%D%/fit-prediction.c %D%/fit-prediction.h \
	%D%/group-probe.c %D%/group-probe.h \
	%D%/other-users.c %D%/other-users.h \
	%D%/packer.c %D%/packer.h \
	%D%/planner.c %D%/planner.h \
	%D%/pmu-usage.c %D%/pmu-usage.h
