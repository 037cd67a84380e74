/*
 * Scales the count of one event for multiplexing, from differences of the kernel's count
 * and times.
 *
 * Differences are summed into windows of enabled time. Each window is scaled by its own times and
 * added to the total, so a change in the event's share of the counter never alters earlier
 * estimates, and the total never falls. A window has a minimum length. Otherwise, reading every
 * millisecond would extrapolate whole rotations from very short runs, and give a different total
 * than reading once.
 */
#pragma once

#include "lib/base/clock.h"

#include <stdbool.h>

#define SCALER_WINDOW_NS (100 * NS_PER_MS)
/* A wait for a counter that is longer than this is no longer ordinary multiplexing. */
#define SCALER_STARVED_NS (100 * NS_PER_MS)
/*
 * Time spent waiting for a counter is included in the estimate when the event next runs. A longer
 * wait than this is added to missed_ns instead.
 */
#define SCALER_CARRY_MAX_NS NS_PER_S

struct scaler_counts {
	uint64_t raw;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

struct scaler {
	/* The scaled estimate, and the sums of all the differences. They wrap at 2^64. */
	uint64_t value;
	struct scaler_counts total;
	/* Enabled time that the estimate will never cover. */
	uint64_t missed_ns;
	/* Enabled time that the estimate does not cover yet. */
	uint64_t carried_ns;
	/* Enabled time since the event was last seen to run, and how much of that has been settled.
	 */
	uint64_t waiting_ns;
	uint64_t settled_ns;

	/* The sum of the closed windows' estimates, and the counts of the open window. */
	uint64_t closed;
	struct scaler_counts window;
};

void scaler_add(struct scaler *scaler, const struct scaler_counts *difference);

/*
 * For a scaler that takes the differences of many CPUs, whose waits overlap. Whether the event is
 * starved then depends on how long it has been waiting on the CPU that this difference is from.
 */
void scaler_add_pooled(struct scaler *scaler, const struct scaler_counts *difference,
                       uint64_t cpu_waiting_ns);

/*
 * For a scaler of one CPU: scales the time that it is carrying by a rate from other CPUs, unless
 * the event is starved, or the rate comes from too short a run.
 */
void scaler_settle(struct scaler *scaler, const struct scaler_counts *rate);

static inline bool scaler_starved(const struct scaler *scaler)
{
	return scaler->waiting_ns > SCALER_STARVED_NS;
}
