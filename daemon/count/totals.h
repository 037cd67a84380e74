/*
 * The raw counts of one profile in one cgroup or device at one moment. Row 0 has the sums, and any
 * other row is for one CPU. Totals without a profile are called empty.
 *
 * Totals that are kept for long are packed. They then seem to have only the sums, and totals_copy()
 * gives the other rows.
 */
#pragma once

#include "daemon/count/per-cpu-budget.h"
#include "lib/config/profile.h"
#include "lib/count/counter-value.h"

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
	/* Row by row, with a raw count for each of the profile's events. */
	struct raw_count *raw_counts;
	size_t cpus_capacity;
	size_t raw_counts_capacity;
	/* The rows for CPUs have been given up: see per-cpu-budget.h. */
	bool lacks_cpus;
	/* A hint to the back end: it may leave out the CPUs on which the cgroup has never run. */
	bool only_used_cpus;
	struct packed_rows *packed;
};

void totals_deinit(struct totals *totals);

/* Leaves a zeroed row of sums, and room for n_cpus more. Memory is reused. */
int totals_reset(struct totals *totals, struct profile *profile, size_t n_cpus);

/* Returns the new row, zeroed. totals_reset() must have made room for it. */
struct raw_count *totals_add_row(struct totals *totals, int32_t cpu);

/* Which rows are copied besides the sums. */
enum totals_rows {
	TOTALS_NO_CPUS,
	/* The CPUs on which the cgroup has been counted. */
	TOTALS_COUNTED_CPUS,
	/* Those, and the CPUs that have only missed time. */
	TOTALS_AFFECTED_CPUS,
};

int totals_copy(struct totals *totals, const struct totals *source, enum totals_rows rows);

/*
 * Makes totals a packed copy of source, which is not packed and may be the same. The packed rows
 * are charged to the budget, unless that is NULL, and are given up if it has no room.
 */
int totals_pack(struct totals *totals, const struct totals *source, enum totals_rows rows,
                struct per_cpu_budget *budget);

static inline struct raw_count *totals_row(const struct totals *totals, size_t row)
{
	return totals->raw_counts + row * totals->profile->events.count;
}

/* NULL if there is no such row. hint is where it is likely to be. */
const struct raw_count *totals_find_row(const struct totals *totals, int32_t cpu, size_t hint);

/*
 * The index in these totals of an event of profile, which may not be their own. SIZE_MAX if they
 * lack it.
 */
size_t totals_find_event(const struct totals *totals, const struct profile *profile, size_t event);

/*
 * Whether a metric can be computed from the totals themselves: those of its events that have begun
 * did so at one moment, and none is incomplete. A metric that uses the elapsed time cannot be
 * computed from a device's own totals, whose start is not known.
 */
bool totals_suffice_for_metric(const struct totals *totals, size_t row,
                               const struct metric *metric);
bool totals_metric_uses_time(const struct metric *metric);
