/* One row of totals as a client gets it: counts with their states, and metrics over them. */
#pragma once

#include "daemon/count/series.h"
#include "lib/event/syntax.h"

struct series_reading {
	const struct profile *profile;
	/* Or TOTALS_SUM. */
	int32_t cpu;
	struct counter_value counts[SYNTAX_EVENTS_MAX];
	/* NAN for null. */
	double metrics[PROFILE_METRICS_MAX];
	bool since_common_start[PROFILE_METRICS_MAX];
};

/*
 * Totals that began at different times, or that have missed some time, cannot be divided. A metric
 * over such events is taken over the time since the series' common start, which is empty, or a
 * moment since which all of them have been whole.
 */
void series_reading_of_totals(struct series_reading *reading, const struct series *series,
                              const struct totals *now, size_t row);

/* before is empty if nothing was counted then. */
void series_reading_of_interval(struct series_reading *reading, const struct series *series,
                                const struct totals *now, size_t row, const struct totals *before);
