/*
 * The kernel back end's meter: a grid of perf events, with a row for each CPU and a column for each
 * of the profile's events.
 *
 * Attaching, reloading, CPU hotplug and retrying are all one step, the rebuild. It makes a new
 * grid, moves over each group that is unchanged and working, and opens the others. A replacement is
 * opened before the old group's last read and enabled right after it, so the totals have no gap.
 */
#pragma once

#include "daemon/count/backend.h"

struct kernel_row {
	/* The CPU's epoch when the row was built. */
	uint32_t epoch;
	bool online;
	/* The cgroup's CPU time at a moment when the row had missed nothing. */
	uint64_t usage_ns;
};

struct kernel_grid {
	struct profile *profile;
	size_t n_rows;
	struct kernel_row *rows;
	struct group_member *members;
	/* For each event, CLOCK_REALTIME. 0 until it opens somewhere. */
	uint64_t *since_ns;
	/* For each event, what its sum had beyond its rows when the meter was resumed. */
	struct accumulator *rest;
	bool paused;
};

static inline struct group_member *grid_row(const struct kernel_grid *grid, size_t row)
{
	return grid->members + row * grid->profile->events.count;
}

struct kernel_meter {
	struct meter meter;
	const struct backend_host *host;
	struct cgroup_identity cgroup;
	struct kernel_grid grid;
	/* The cgroup's CPU time when counting began, for CPUs that have no row yet. */
	uint64_t first_usage_ns;
	/* The cgroup's CPU time when the hold began, if the grid was built during a hold. */
	uint64_t paused_usage_ns;
	/* Events that are open, and events that could not be opened for lack of descriptors. */
	uint64_t n_open;
	uint64_t n_denied;
	/* Some open event may have to share a hardware counter. */
	bool may_multiplex;
	/* It was resumed from totals that had given up their rows for CPUs. */
	bool lacks_cpus;
	/* The last read left out a nohz_full CPU on which the cgroup seems to have run. */
	bool is_stale;
	/* On a host with such CPUs: the cgroup's CPU time and its events' time at the last read. */
	uint64_t read_usage_ns;
	uint64_t read_enabled_ns;
};

static inline struct kernel_meter *kernel_meter_of(const struct meter *meter)
{
	return (struct kernel_meter *)meter;
}

/* With retry_all, groups that failed for a permanent cause are tried again too. */
int kernel_meter_rebuild(struct kernel_meter *meter, struct profile *profile, bool retry_all);
void kernel_meter_deinit(struct meter *base);

/* Only for a meter that has just been built. */
int kernel_meter_resume(struct meter *base, const struct resume_point *from);

bool kernel_meter_wants_rebuild(const struct kernel_meter *meter);

/* Reading an event interrupts its CPU if the cgroup is running there. quietly leaves out nohz_full
 * CPUs. */
void kernel_meter_read(struct kernel_meter *meter, uint64_t now_ns, bool quietly);
void kernel_meter_totals(const struct meter *base, bool per_cpu, struct totals *ret);
