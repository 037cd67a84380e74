# Grouping events, fitting branch filters, the forecast and the self-test.

lib_libinternal_la_SOURCES += \
	lib/perf/branch-filter.c lib/perf/branch-filter.h \
	lib/plan/counters.c lib/plan/counters.h \
	lib/plan/demand.c lib/plan/demand.h \
	lib/plan/forecast.c lib/plan/forecast.h \
	lib/plan/holders.c lib/plan/holders.h \
	lib/plan/packer.c lib/plan/packer.h \
	lib/plan/planner.c lib/plan/planner.h \
	lib/plan/search.c lib/plan/search.h \
	lib/plan/selftest-samples.c \
	lib/plan/selftest.c lib/plan/selftest.h \
	lib/plan/trial.c lib/plan/trial.h \
	lib/plan/workloads.c lib/plan/workloads.h
