/*
 * Empties the rings into the history, in time order across CPUs.
 *
 * A round notes the time first, then looks at the rings, and takes only the records that are no
 * later. Whatever caused one of those, such as the fork or the mmap before a sample, had been
 * written in full by then, so it is in the same round or an earlier one. No record needs to wait.
 */
#pragma once

#include "daemon/sample/setup/sampler.h"
#include "daemon/sample/store/gaps.h"
#include "daemon/sample/store/sample-store.h"

struct collector {
	struct cgroup_filter *filter;
	struct processes *processes;
	struct archive *archive;
	struct gaps *gaps;
};

/* samplers may have holes. */
void collector_run(const struct collector *collector, struct sampler *const *samplers,
                   size_t count);

/* Some records about processes and cgroups were never seen, so what is known may be out of date. */
void collector_doubt(const struct collector *collector);
