/* A recipe in the making: events are proposed to the kernel one by one, and kept if it agrees. */
#pragma once

#include "lib/perf/core-pmus.h"
#include "lib/perf/event-select.h"

enum {
	INTEL_MEM_LOADS_AUX = 0x8203,
	/* cnt_ctl: a period is of operations, and so the samples stand for a number of loads. */
	IBS_COUNT_OPERATIONS = 1 << 19,
};

struct draft {
	struct event_selection *recipe;
	const struct pmud_encoder *encoder;
	/* A copy, since a source may have to bend the rate or the filter. */
	struct sampling_request request;
	const struct core_pmus *pmus;
	pid_t pid;
	struct pmud_error *error;
};

/* Takes an event that has only its encoding and modes, and adds all that sampling needs. */
int draft_add(struct draft *draft, const char *name, struct perf_event_attr attr);

/* The same for each event of a text. */
int draft_add_text(struct draft *draft, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Adds a sentence to the recipe's note. */
void draft_note(struct draft *draft, const char *format, ...) __attribute__((format(printf, 2, 3)));
