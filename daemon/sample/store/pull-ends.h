/*
 * The moments at which scrapers' profiles have ended, and their next will begin. Samples on the two
 * sides of one are summed apart, so the next profile is exact even if the raw samples have gone by
 * then, as after a restart. Times are CLOCK_MONOTONIC.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct pull_ends {
	/* In the order of their arrival. */
	TAILQ_HEAD(, pull_end) items;
	size_t bytes;
};

/* The time between two ends. A side without one is 0, or UINT64_MAX. */
struct pull_span {
	uint64_t from_ns;
	uint64_t to_ns;
};

void pull_ends_init(struct pull_ends *ends);
void pull_ends_deinit(struct pull_ends *ends);

/*
 * cgroup is as in a call. Unless it is a plain path, the end holds for every cgroup. The oldest
 * ends go if they are not after summed_ns, or to make room. Fails with -ENOMEM.
 */
int pull_ends_add(struct pull_ends *ends, const char *cgroup, uint64_t time_ns, uint64_t summed_ns);

/* The span that a sample of that cgroup and time is in. */
struct pull_span pull_ends_around(const struct pull_ends *ends, const char *path, uint64_t time_ns);
