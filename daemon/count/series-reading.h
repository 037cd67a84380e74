/* One row of a series' totals as a client gets it: counter values, and the metrics over them. */
#pragma once

#include "daemon/count/series.h"
#include "lib/event/syntax.h"

struct series_reading {
	struct profile *profile;
	/* A CPU's number, or TOTALS_SUM. */
	int32_t cpu;
	bool gone;
	/* So many of the counts are fit for counter_value_of_exact(). It must be 0 at first. */
	size_t n_exact;
	struct counter_value counts[SYNTAX_EVENTS_MAX];
	/* NAN for null. */
	double metrics[PROFILE_METRICS_MAX];
	bool since_common_start[PROFILE_METRICS_MAX];
	/* CLOCK_REALTIME. Only set if a metric is since the common start. */
	uint64_t common_start_ns;
};

/*
 * Totals that began at different times, or that have missed some time, cannot be divided by each
 * other. A metric over such events is computed from the series' common start instead: a moment
 * since which none of them has missed anything. The metric is null until there is one.
 *
 * start is the series' common start, which for a CPU's row must have been unpacked.
 */
void series_reading_of_totals(struct series_reading *reading, const struct series *series,
                              const struct totals *now, size_t row, const struct totals *start);

/*
 * The same for the sums, straight from the meter and so in much less time. Returns false unless
 * they are all exact, and serve for every metric. n_online is the number of CPUs.
 */
bool series_reading_of_exact_sums(struct series_reading *reading, const struct series *series,
                                  size_t n_online);

/* The same without the metrics. */
bool series_reading_of_exact_counts(struct series_reading *reading, const struct series *series);

/* The reading for the interval since before, which is empty if nothing was counted then. */
void series_reading_of_interval(struct series_reading *reading, const struct series *series,
                                const struct totals *now, size_t row, const struct totals *before);
