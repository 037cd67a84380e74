/*
 * A record of when samples went missing, so that a report can say what its own time span lacks. A
 * ring serves every cgroup, so a gap belongs to a set of events, named by its identity, and not to
 * a cgroup.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct gap_counts {
	/* Records that found the ring full, or that pmud could not keep. */
	uint64_t lost;
	/* Times that the kernel stopped the event for firing too often. */
	uint64_t throttled;
	/* Time for which sampling was paused, because a hold gave the PMU to another tool. */
	uint64_t paused_ns;
	/*
	 * Time without a counter that scaling does not make up for, on the CPU where it was
	 * longest.
	 */
	uint64_t waited_ns;
	/* The event was multiplexed, and its periods were scaled to make up for that. */
	bool multiplexed;
};

struct gap {
	uint64_t identity;
	uint64_t first_ns;
	uint64_t last_ns;
	struct gap_counts counts;
};

struct gaps {
	struct gap *items;
	size_t count;
	/* Gaps that are this close are merged, which limits their number. */
	uint64_t grain_ns;
	/* The gaps that began by then have been summed, and take no more counts. */
	uint64_t closed_ns;
};

void gaps_deinit(struct gaps *gaps);

/* time_ns is when the gap ended. */
void gaps_add(struct gaps *gaps, uint64_t identity, uint64_t time_ns, struct gap_counts counts);

void gaps_expire(struct gaps *gaps, uint64_t before_ns);

/*
 * The sum of the gaps that touch that time. Their times are cut to it, but their losses are counted
 * in full.
 */
struct gap_counts gaps_between(const struct gaps *gaps, uint64_t identity, uint64_t from_ns,
                               uint64_t to_ns);
