/*
 * The store's own time, and how it maps to dates.
 *
 * Everything in a store is stamped with "store time": CLOCK_MONOTONIC plus a constant for each
 * boot, which puts the boot after all earlier ones. It never goes back, whatever is done to the
 * wall clock, so order, lengths and retention depend only on it.
 *
 * A "clock" is a stretch of store time in one boot in which the wall clock was not set. Its dates
 * are those that the wall clock showed, with one exception: where two clocks would claim the same
 * dates, the one that was wrong is moved until they do not. So dates, which are what fromNs, toNs
 * and timeNs hold on the socket, have the same order as store time, and each names one moment.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	/* The text of /proc/sys/kernel/random/boot_id, with a NUL. */
	BOOT_ID_SIZE = 37
};

/* Later than any store time or date. Sums of two such times do not overflow. */
#define HISTORY_TIME_MAX (UINT64_C(1) << 62)

struct timeline_clock {
	/* Store time: the start of its first recorded interval, and the end of its last. */
	uint64_t from_ns;
	uint64_t to_ns;
	/* How many extra batches have followed that last interval. */
	uint32_t n_extra;
	/* Boots are numbered upwards from 1. */
	uint32_t boot;
	char boot_id[BOOT_ID_SIZE];
	/* Store time less CLOCK_MONOTONIC. */
	int64_t monotonic_offset_ns;
	/* CLOCK_REALTIME less store time, as it was recorded. */
	int64_t realtime_offset_ns;
	/* The same after timeline_place() has moved the clock. */
	int64_t date_offset_ns;
};

/* Oldest first. */
struct timeline {
	struct timeline_clock *clocks;
	size_t count;
};

/* What the host's clocks said of one interval. */
struct timeline_interval {
	char boot_id[BOOT_ID_SIZE];
	/* CLOCK_MONOTONIC. */
	uint64_t from_ns;
	uint64_t to_ns;
	/* CLOCK_REALTIME less CLOCK_MONOTONIC, at its end. */
	int64_t realtime_offset_ns;
	/*
	 * Not 0 for an extra batch, which comes between two intervals and has no length. Those
	 * after one interval are numbered from 1.
	 */
	uint32_t extra;
};

void timeline_deinit(struct timeline *timeline);

/*
 * Extends the last clock, or adds one. Fails with -EEXIST if the interval begins before the
 * timeline ends, which is to say that its time has been recorded already.
 */
int timeline_add(struct timeline *timeline, const struct timeline_interval *interval);

/* Works out each clock's date_offset_ns. Call it after the clocks have changed. */
void timeline_place(struct timeline *timeline);

/* The newest clock, or NULL. */
const struct timeline_clock *timeline_last(const struct timeline *timeline);

/*
 * The date (CLOCK_REALTIME) of a store time at which something starts, or ends. They differ only at
 * the moment when the wall clock was set forward.
 */
uint64_t timeline_date_of_start(const struct timeline *timeline, uint64_t ns);
uint64_t timeline_date_of_end(const struct timeline *timeline, uint64_t ns);

/* The store time of a date. One that falls between two clocks gives a time between them. */
uint64_t timeline_from_date(const struct timeline *timeline, uint64_t date_ns);

/* Between store time and CLOCK_MONOTONIC of the newest boot. Earlier than that boot gives 0. */
uint64_t timeline_from_monotonic(const struct timeline *timeline, uint64_t monotonic_ns);
uint64_t timeline_to_monotonic(const struct timeline *timeline, uint64_t ns);
