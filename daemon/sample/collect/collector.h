/*
 * Drains the rings into the sample store and the process table, in time order across CPUs.
 *
 * A round first reads the clock, and then takes only the records that are no later than that time,
 * its horizon. Whatever led to such a record, like the fork or the mmap before a sample, had been
 * written in full by then, and so is in the same round or an earlier one. So no record has to be
 * buffered for sorting.
 */
#pragma once

#include "daemon/sample/collect/cgroup-filter.h"
#include "daemon/sample/setup/sampler.h"
#include "daemon/sample/unwind/live-unwinder.h"

struct collector {
	struct cgroup_filter *filter;
	struct processes *processes;
	struct sample_store *store;
	struct gaps *gaps;
	struct live_unwinder *unwinder;
};

/* Runs one round. The array may have NULL entries. */
void collector_run(const struct collector *collector,
                   struct sampler *const samplers[static SAMPLER_SLOTS]);

/*
 * Call it when sideband records (fork, exit, comm, mmap, cgroup) were missed. It marks the
 * processes and cgroups as possibly out of date.
 */
void collector_invalidate(const struct collector *collector);

/* Records that so many of the sampler's records were lost at that time (CLOCK_MONOTONIC). */
void collector_count_loss(const struct collector *collector, struct sampler *sampler,
                          uint64_t count, uint64_t time_ns);
