/* The tallies of one profile in one cgroup at one moment: a row of sums, and a row for each CPU. */
#pragma once

#include "daemon/count/raw-count.h"
#include "lib/config/profile.h"

/* The cpu of row 0. */
enum {
	TOTALS_SUM = -1
};

struct totals {
	struct profile *profile;
	/* CLOCK_MONOTONIC: when they were read, and how many CPUs were online. */
	uint64_t read_ns;
	size_t n_online;
	size_t n_rows;
	int32_t *cpus;
	/* Row by row, with a tally for each of the profile's events. */
	struct raw_count *raw_counts;
	size_t cpus_capacity;
	size_t raw_counts_capacity;
};

void totals_deinit(struct totals *totals);

/* Leaves a zeroed row of sums, and room for n_cpus more. Memory is reused. */
int totals_reset(struct totals *totals, struct profile *profile, size_t n_cpus);

/* The new row, zeroed. */
struct raw_count *totals_add_row(struct totals *totals, int32_t cpu);

/* Leaves out the CPUs that have only a share of time which was missed somewhere. */
void totals_drop_idle_rows(struct totals *totals);

/* Copies the sums, and with per_cpu the rows of the CPUs on which the cgroup has run. */
int totals_copy(struct totals *totals, const struct totals *source, bool per_cpu);

static inline struct raw_count *totals_row(const struct totals *totals, size_t row)
{
	return totals->raw_counts + row * totals->profile->events.count;
}

/* NULL if there is no such row. hint is where it is likely to be. */
const struct raw_count *totals_find_row(const struct totals *totals, int32_t cpu, size_t hint);

/* The column of another profile's event, or SIZE_MAX. */
size_t totals_find_event(const struct totals *totals, const struct profile *profile, size_t event);

/*
 * Whether a metric can be worked out from the totals themselves: those of its events that have
 * begun did so at one moment, and none is incomplete. Time counts as one of them, and did not begin
 * with a device's own totals.
 */
bool totals_serve_metric(const struct totals *totals, size_t row, const struct metric *metric);
bool totals_metric_uses_time(const struct metric *metric);
