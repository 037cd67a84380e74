/*
 * What a back end has added up for one event in one cgroup on one CPU. It outlives the event's
 * descriptor, so a total continues when the event is opened again.
 */
#pragma once

#include "lib/count/raw-count.h"

struct accumulator {
	struct scaler scaler;
	/* CLOCK_MONOTONIC: when the event was last seen to run. */
	uint64_t ran_ns;
	/* Time in which the event was not open, and the last cause of that. */
	uint64_t gap_ns;
	const char *gap_cause;
	struct uncertainty uncertainty;
};

#define CAUSE_HOLD                                                                         \
	"the hardware counters were held by another tool for a while, and the cgroup ran " \
	"meanwhile"
#define CAUSE_NOHZ_FULL \
	"the cgroup is running on a nohz_full CPU, which pmud reads only when a client asks"
#define CAUSE_DOWNTIME "pmud was not running for a while, and nothing counted meanwhile"

/* Adds the growth of the kernel's count and times since the last read. */
void accumulator_add(struct accumulator *accumulator, const struct scaler_counts *difference,
                     uint64_t now_ns);
void accumulator_add_gap(struct accumulator *accumulator, uint64_t gap_ns, const char *cause);

/* Restores the accumulator from a raw count. The caller must restore the missed time itself. */
void accumulator_resume(struct accumulator *accumulator, const struct raw_count *raw);

/*
 * Adds one CPU's accumulator to sum, which must start zeroed. If the event is not open on that CPU,
 * it is not marked as starved.
 */
void raw_count_add_accumulator(struct raw_count *sum, const struct accumulator *accumulator,
                               uint64_t since_ns, const struct counter_fault *fault, bool open);
