/*
 * What an off-CPU sample says besides its stack. Its period is nanoseconds blocked, and its time is
 * when those ended. Its weight is how many microseconds before that they began, which is less than
 * the period if the sample stands for other sleeps too. The top byte of its data_src, which the
 * kernel does not use, is the kind of wait.
 */
#pragma once

#include "lib/sample/record.h"
#include "lib/sample/wait-rules.h"

/* perf's name for the event. */
#define OFFCPU_EVENT_NAME "offcpu-time"

enum {
	WAIT_KIND_SHIFT = 56
};

/* NULL for WAIT_KIND_UNKNOWN. */
static inline const char *wait_kind_name(enum wait_kind kind)
{
	static const char *const names[N_WAIT_KINDS] = {
		[WAIT_KIND_IO] = "io",         [WAIT_KIND_LOCK] = "lock",
		[WAIT_KIND_MEMORY] = "memory", [WAIT_KIND_FUTEX] = "futex",
		[WAIT_KIND_POLL] = "poll",     [WAIT_KIND_SLEEP] = "sleep",
		[WAIT_KIND_OTHER] = "other",   [WAIT_KIND_LOST] = "lost",
	};

	return names[kind];
}

static inline uint64_t wait_kind_to_data_src(enum wait_kind kind)
{
	return (uint64_t)kind << WAIT_KIND_SHIFT;
}

static inline enum wait_kind wait_kind_of_sample(const struct record *record)
{
	const uint64_t kind = record->sample.data_src >> WAIT_KIND_SHIFT;

	return evsel_is_offcpu(record->event) && kind < N_WAIT_KINDS ? (enum wait_kind)kind
	                                                             : WAIT_KIND_UNKNOWN;
}
