/* What is known of one event in one cgroup, on one CPU or summed: the facts, not yet a state. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/client/counter-state.h"
#include "lib/event/event.h"
#include "lib/perf/scaler.h"

#define FAULT_NO_CPU UINT32_MAX

/* Why a counter is not being read now. */
struct fault {
	/* NULL if there is no fault. Static, or owned by the profile or the budget. */
	const char *cause;
	/* The step that failed on cpu with code, or NULL if the cause says it all. */
	const char *verb;
	uint32_t cpu;
	int code;
	/* No failure: the counter is lent out. */
	bool paused;
	/* Of a device's counter: it is at its maximum, gives no number, or shows no sign of life.
	 */
	bool saturated;
	bool unreadable;
	bool implausible;
};

/* How far a value may be off, because the kernel hid context switches from BPF. */
struct doubt {
	uint64_t count;
	/* Where no count is known: run time that the value may lack, or hold of another cgroup. */
	uint64_t ns;
};

static inline void doubt_add(struct doubt *sum, const struct doubt *doubt)
{
	sum->count += doubt->count;
	sum->ns += doubt->ns;
}

struct raw_count {
	uint64_t value;
	struct scaler_counts counts;
	/* CLOCK_REALTIME. 0 if the event has never been open. */
	uint64_t since_ns;
	/* Time that value will never stand for, and the cause, or NULL if that is starvation. */
	uint64_t missed_ns;
	const char *missed_cause;
	/* Time that value does not stand for yet. */
	uint64_t carried_ns;
	/* CPU time that a new cgroup had used before its events were open. */
	uint64_t early_ns;
	struct doubt doubt;
	/*
	 * The total is a device's own. It began before since_ns, which only tells one total from
	 * the next, and its only time is ran_ns, when it was read. raw is the device's number, in
	 * units of 2^raw_shift.
	 */
	bool from_device;
	uint8_t raw_shift;
	/* It is from a port's 64-bit file, which may be far ahead of the 32-bit one. */
	bool extended;
	/* The device took its number at some time in this long after ran_ns. */
	uint32_t query_ms;
	/*
	 * CLOCK_MONOTONIC: when the event was last seen to run where it is starved, and elsewhere.
	 */
	bool starved;
	uint64_t starved_since_ns;
	uint64_t ran_ns;
	struct fault fault;
};

/* What a back end keeps for one event in one cgroup on one CPU. It outlives any descriptor. */
struct history {
	struct scaler scaler;
	/* CLOCK_MONOTONIC: when the event was last seen to run. */
	uint64_t ran_ns;
	/* Time in which the event was not open, and the last cause of that. */
	uint64_t gap_ns;
	const char *gap_cause;
	struct doubt doubt;
};

#define CAUSE_HOLD                                                                         \
	"the hardware counters were lent to another tool for a while, and the cgroup ran " \
	"meanwhile"
#define CAUSE_DOWNTIME "pmud was not running for a while, and nothing counted meanwhile"

void history_add(struct history *history, const struct scaler_counts *difference, uint64_t now_ns);
void history_add_gap(struct history *history, uint64_t gap_ns, const char *cause);

/* Goes on from a tally, but for its missed time. */
void history_resume(struct history *history, const struct raw_count *raw);

/* Adds one CPU to a tally, which starts zeroed. An event that is not open there is not starved. */
void raw_count_add_accumulator(struct raw_count *sum, const struct history *history,
                               uint64_t since_ns, const struct fault *fault, bool open);

/* A tally with its state: what a client is told. */
struct counter_value {
	struct raw_count raw;
	enum pmud_state state;
	/* False if value would be a guess, and so is null. */
	bool known;
	/* The reason, where that is neither a fault nor starvation. */
	const char *cause;
	/* Of a difference of inherited totals: the time between the two reads. Else 0. */
	uint64_t span_ns;
};

/* Whether one total went on into the other, so that they can be subtracted. */
static inline bool raw_count_continues(const struct raw_count *now, const struct raw_count *before)
{
	return before->since_ns == now->since_ns && before->extended == now->extended;
}

/* Whether the total lacks something for good, and so is partial even without a fault. */
bool raw_count_is_incomplete(const struct raw_count *raw);

/* The same, for what it has gained since then. */
bool raw_count_is_incomplete_since(const struct raw_count *now, const struct raw_count *before);

/* The total so far, in the state of what is wrong now, or else the weakest that went into it. */
void counter_value_of_total(struct counter_value *count, const struct raw_count *now);

/*
 * The difference between two tallies, in the state of that interval. before is NULL if the counter
 * did not exist then; complete then says whether it has seen all that the interval held.
 */
void counter_value_of_interval(struct counter_value *count, const struct raw_count *now,
                               const struct raw_count *before, bool complete);

/* For an event whose counts cannot be believed. doubt says why, and may be NULL. */
void counter_value_mark_implausible(struct counter_value *count, const char *doubt);

/* Appends the reason for a state that is not whole. */
void counter_value_explain(const struct counter_value *count, const struct pmud_event *event,
                           struct buffer *out);
