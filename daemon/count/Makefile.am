%C%_libcount_a_SOURCES = \
	%D%/backend.c %D%/backend.h \
	%D%/cgroup-stats.c %D%/cgroup-stats.h \
	%D%/counting.c %D%/counting.h \
	%D%/fair-share.c %D%/fair-share.h \
	%D%/matching.c %D%/matching.h \
	%D%/packed-rows.c %D%/packed-rows.h \
	%D%/per-cpu-budget.h \
	%D%/persist.c %D%/persist.h \
	%D%/plan.c %D%/plan.h \
	%D%/poll-timer.c %D%/poll-timer.h \
	%D%/refresh-request.h \
	%D%/registry.c %D%/registry.h \
	%D%/saved-series.c %D%/saved-series.h \
	%D%/series.c %D%/series.h \
	%D%/series-reading.c %D%/series-reading.h \
	%D%/stats-reader.c %D%/stats-reader.h \
	%D%/totals.c %D%/totals.h \
	%D%/wait-totals.c %D%/wait-totals.h
