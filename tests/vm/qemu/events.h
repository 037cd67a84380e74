/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an event select asks a counter to count. */
#pragma once

#include "models.h"
#include "qemu/bitops.h"

/* The fields of Intel's PERFEVTSEL. AMD's PERF_CTL has all but the last. */
#define SELECT_EVENT 0xff
#define SELECT_CODE 0xffff /* The event and its unit mask. */
#define SELECT_USER BIT_ULL(16)
#define SELECT_KERNEL BIT_ULL(17)
#define SELECT_EDGE BIT_ULL(18)
#define SELECT_INTERRUPT BIT_ULL(20)
#define SELECT_ENABLE BIT_ULL(22)
#define SELECT_INVERT BIT_ULL(23)
#define SELECT_CMASK_SHIFT 24
#define SELECT_ADAPTIVE_PEBS BIT_ULL(34)

/* The last two are not real codes, but the ones that Linux gives to fixed counters 2 and 3. */
enum {
	CODE_INSTRUCTIONS = 0x00c0,
	INTEL_CODE_CYCLES = 0x003c,
	INTEL_CODE_REFERENCE_CYCLES = 0x0300,
	INTEL_CODE_SLOTS = 0x0400,
};

enum event {
	/* Any event that advances at a steady rate with the instructions. */
	EVENT_STEADY,
	EVENT_BRANCHES,
	EVENT_BRANCH_MISSES,
	EVENT_LOADS,
	/* Those loads that the load latency facility picked, and that took over its threshold. */
	EVENT_SLOW_LOADS,
	EVENT_STORES,
	N_EVENTS,
};

/* A rate is the events in this many instructions. */
enum {
	RATE_UNIT = 65536
};

/* What the guest has planted on one CPU, with the leaves of guest-interface.h. */
struct planted {
	struct planted_rate {
		uint32_t phase, select, rate;
	} rates[128];
	size_t n_rates;
	uint32_t phase;
	/* PERF_METRICS, or 0 for the usual value. */
	uint64_t metrics;
};

/* The rate that is planted for the event in the current phase, or else `usual`. */
uint64_t planted_rate(const struct planted *planted, uint64_t select, uint64_t usual);

/* `precise` says whether PEBS is on for the counter. */
enum event event_of(enum vendor vendor, uint64_t select, bool precise);

/* The rate of an EVENT_STEADY. */
uint64_t event_rate(enum vendor vendor, uint64_t select, bool precise);

static inline bool event_is_access(enum event event)
{
	return event == EVENT_LOADS || event == EVENT_SLOW_LOADS || event == EVENT_STORES;
}
