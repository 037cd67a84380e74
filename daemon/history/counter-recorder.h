/*
 * Records counters: at each tick, every series' difference from its totals at the tick before. So
 * the sum over any intervals is the difference of two Reads. Live profiles are left out.
 */
#pragma once

#include "daemon/history/recorder.h"

/* A series as of the last tick. The key is its serial. */
struct recorded_series {
	struct hash_key key;
	/* Empty for a series that has begun since. */
	struct totals totals;
	struct wait_totals *waits;
	/* Without totals: it has been counted since the tick began. */
	bool from_start;
	/* Its end has been recorded. */
	bool ended;
};

struct counter_recorder {
	struct counting *counting;
	struct hashmap series;
	/* Copies of the gone series that counting has dropped before their end was recorded. */
	struct series **dropped;
	size_t n_dropped;
	/* Is made active when there are too many of those. */
	struct event *hurry;
};

/* From here on, it hears of the series that are dropped. */
void counter_recorder_start(struct counter_recorder *counters, struct counting *counting,
                            struct event *hurry);

/* It may be started again. */
void counter_recorder_deinit(struct counter_recorder *counters);

/*
 * Takes the present totals as those of the last tick, for the series that have none yet. One that
 * was opened at or after fresh_ns (CLOCK_REALTIME) starts from zero instead.
 */
int counter_recorder_take_totals(struct counter_recorder *counters, uint64_t fresh_ns);

/* Adds the tick's chunk. Except in a preview, the present totals become the last. */
int counter_recorder_tick(struct counter_recorder *counters, struct recorder *recorder,
                          const struct recorder_tick *tick);
