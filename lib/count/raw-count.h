/*
 * A raw count: all that is known of one event in one cgroup or device, on one CPU or summed. It
 * holds only measurements and faults, from which counter-value.h derives the state that clients
 * see.
 */
#pragma once

#include "lib/perf/counter.h"
#include "lib/perf/scaler.h"

#define FAULT_NO_CPU COUNTER_ANY_CPU

/* A value that lacks, or may be off by, more than one part in this many is partial. */
#define RAW_COUNT_PARTIAL_SHARE 10

/* Why a counter is not being read now. */
struct counter_fault {
	/* NULL if there is no fault. Static, or owned by the profile or the budget. */
	const char *cause;
	/*
	 * The step, such as "open", that failed on cpu with code. NULL if cause is the whole
	 * message.
	 */
	const char *verb;
	uint32_t cpu;
	int code;
	/* Nothing has failed: a client holds the hardware counters. */
	bool paused;
	/*
	 * For a device's counter, in this order: it is at its maximum, gives no number, or has
	 * never moved.
	 */
	bool saturated;
	bool unreadable;
	bool implausible;
};

static inline struct counter_fault counter_fault_of(const char *cause, const char *verb,
                                                    uint32_t cpu, int code)
{
	return (struct counter_fault){ .cause = cause, .verb = verb, .cpu = cpu, .code = code };
}

/* How far a value may be off, because the kernel hid context switches from BPF. */
struct uncertainty {
	uint64_t count;
	/*
	 * Where no count is known: run time whose counts may be missing from the value, or may be
	 * in it and belong to another cgroup.
	 */
	uint64_t ns;
};

static inline void uncertainty_add(struct uncertainty *sum, const struct uncertainty *uncertainty)
{
	sum->count += uncertainty->count;
	sum->ns += uncertainty->ns;
}

struct raw_count {
	/* The estimate after scaling, and the kernel's own count and times. */
	uint64_t value;
	struct scaler_counts counts;
	/* CLOCK_REALTIME. 0 if the event has never been open. */
	uint64_t since_ns;
	/*
	 * Time that value will never cover, and the cause. The cause is NULL if the event was
	 * waiting for a hardware counter.
	 */
	uint64_t missed_ns;
	const char *missed_cause;
	/* Time spent waiting for a counter, which value will cover when the event next runs. */
	uint64_t carried_ns;
	/* CPU time that a new cgroup had used before its events were open. */
	uint64_t early_ns;
	struct uncertainty uncertainty;
	/*
	 * The total is a device's own, and began before since_ns, which then only identifies the
	 * total. It has no enabled or running time, and ran_ns is when it was read. counts.raw is
	 * the device's number, in units of 2^raw_shift.
	 */
	bool from_device;
	uint8_t raw_shift;
	/*
	 * The total is from an RDMA port's 64-bit sysfs file, which may be far ahead of the 32-bit
	 * one.
	 */
	bool extended;
	/* The device read its counter at some time within this long after ran_ns. */
	uint32_t query_ms;
	/*
	 * The event is starved if it has waited too long for a counter on some CPU. The times are
	 * CLOCK_MONOTONIC: when it last ran on such a CPU, and on any other.
	 */
	bool starved;
	uint64_t starved_since_ns;
	uint64_t ran_ns;
	struct counter_fault fault;
};

/* Whether now is a later value of the same total as before, so that they can be subtracted. */
static inline bool raw_count_continues(const struct raw_count *now, const struct raw_count *before)
{
	return before->since_ns == now->since_ns && before->extended == now->extended;
}

/* Whether the value is the kernel's own count of all the time, with nothing in doubt. */
static inline bool raw_count_is_exact(const struct raw_count *raw)
{
	return raw->value == raw->counts.raw && raw->counts.running_ns == raw->counts.enabled_ns &&
	       (raw->missed_ns | raw->carried_ns | raw->early_ns | raw->uncertainty.count |
	        raw->uncertainty.ns) == 0;
}

/* Whether the total permanently lacks some counts, and so is partial even without a fault. */
bool raw_count_is_incomplete(const struct raw_count *raw);

/* The same, for the increase from before to now. */
bool raw_count_is_incomplete_since(const struct raw_count *now, const struct raw_count *before);

/* Turns a total into its increase since before. raw_count_continues() must be true of the two. */
void raw_count_subtract(struct raw_count *raw, const struct raw_count *before);

/* Whether the cgroup did more than a tenth of its work before its events were open. */
bool raw_count_began_late(const struct raw_count *raw);

/* Whether the value may be off by more than one part in that many. */
bool raw_count_is_uncertain(const struct raw_count *raw, uint64_t parts);
