/*
 * The total of one event on one CPU, from differences of the kernel's count and times.
 *
 * Differences are gathered into windows of enabled time. Each window is scaled by its own times and
 * added to the total, so a change in the event's share never reaches back, and the total never
 * falls. A window has a least length, because a reader who asks every millisecond would otherwise
 * scale whole rotations by slivers, and get another total than one who asks once.
 */
#pragma once

#include "lib/base/clock.h"

#include <stdbool.h>

#define SCALER_WINDOW_NS (100 * NS_PER_MS)
/* A wait for a counter that is longer than this is no longer ordinary multiplexing. */
#define SCALER_STARVED_NS (100 * NS_PER_MS)
/* A wait is scaled when the event next runs, unless it grows past this and is given up. */
#define SCALER_CARRY_MAX_NS NS_PER_S

struct scaler_counts {
	uint64_t raw;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

struct scaler {
	/* The estimate, and the sums of all that it was made from. They wrap at 2^64. */
	uint64_t value;
	struct scaler_counts total;
	/* Enabled time that value will never stand for. */
	uint64_t missed_ns;
	/* Enabled time that value does not stand for yet. */
	uint64_t carried_ns;
	/* Enabled time since the event was last seen to run. */
	uint64_t waiting_ns;

	/* The closed windows, and the open one. */
	uint64_t closed;
	struct scaler_counts window;
};

void scaler_add(struct scaler *scaler, const struct scaler_counts *difference);

static inline bool scaler_starved(const struct scaler *scaler)
{
	return scaler->waiting_ns > SCALER_STARVED_NS;
}
