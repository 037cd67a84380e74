/*
 * When samples went missing, so that a report can count what its own span lacks. A ring serves
 * every cgroup, so a gap belongs to an origin and not to a cgroup.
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
	/* Spent under a hold. */
	uint64_t paused_ns;
	/* Spent without a counter and not made up for, on the CPU where that was longest. */
	uint64_t waited_ns;
	/* The event took turns on a counter, and its periods were scaled to make up for that. */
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
	/* Gaps that are this close count as one, which bounds their number. */
	uint64_t grain_ns;
};

void gaps_deinit(struct gaps *gaps);

/* time_ns is when the gap ended. */
void gaps_add(struct gaps *gaps, uint64_t identity, uint64_t time_ns, struct gap_counts counts);

void gaps_expire(struct gaps *gaps, uint64_t before_ns);

/* Of a gap that began earlier, all the losses are counted. */
struct gap_counts gaps_since(const struct gaps *gaps, uint64_t identity, uint64_t from_ns);
