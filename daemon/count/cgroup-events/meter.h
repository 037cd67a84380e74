/*
 * One profile in one cgroup or device, as a grid of cells: a row for each CPU and a column for each
 * event.
 *
 * Attaching, reloading, CPU hotplug and trying again are all one step, the rebuild: make a new
 * grid, move over each group that is unchanged and sound, and open the others. A replacement is
 * opened before the old group's last read and enabled right after it, so totals go on without a
 * gap.
 */
#pragma once

#include "daemon/count/event-group.h"

#include <sys/queue.h>

struct kernel_row {
	/* The CPU's epoch when the row was built. */
	uint32_t epoch;
	bool online;
	/* The cgroup's CPU time at a moment when the row lacked nothing. */
	uint64_t usage_ns;
};

struct kernel_grid {
	struct profile *profile;
	size_t n_rows;
	struct kernel_row *rows;
	struct cell *cells;
	/* For each event, CLOCK_REALTIME. 0 until it opens somewhere. */
	uint64_t *since_ns;
	bool paused;
};

struct kernel_meter {
	struct meter meter;
	LIST_ENTRY(kernel_meter) link;
	const struct backend_host *host;
	struct cgroup_name cgroup;
	struct kernel_grid grid;
	/* The cgroup's CPU time when counting began, for CPUs that have no row yet. */
	uint64_t first_usage_ns;
	/* The same when the hold began, if the grid was built under one. */
	uint64_t paused_usage_ns;
	/* Cells that have a descriptor, and that wait for one. */
	uint64_t n_open;
	uint64_t n_denied;
	/* Some open event may have to share a hardware counter. */
	bool may_multiplex;
};

/* With thorough, groups that failed for a lasting cause are tried again too. */
int kernel_meter_rebuild(struct kernel_meter *meter, struct profile *profile, bool thorough);
void kernel_meter_deinit(struct kernel_meter *meter);

/* For a meter that has just been built. */
void kernel_meter_resume(struct kernel_meter *meter, const struct seed *seed);

bool kernel_meter_wants_rebuild(const struct kernel_meter *meter);
void kernel_meter_read(struct kernel_meter *meter, uint64_t now_ns);
void kernel_meter_totals(const struct kernel_meter *meter, bool per_cpu, struct totals *ret);
