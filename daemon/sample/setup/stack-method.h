/*
 * Decides whether the BPF walker serves the samplers that ask for it, and otherwise has their
 * stacks copied. It also gives the attributes that each way of getting stacks needs.
 */
#pragma once

#include "daemon/host/cpus.h"
#include "daemon/sample/walker/offcpu-hook.h"
#include "lib/perf/event-selection.h"

enum {
	/* The kernel reserves this much of the ring for each sample, however short its stack. */
	STACK_COPY_SIZE = 16 * 1024
};

/* Zeroed at first. */
struct walker_state {
	/* NULL while no sampler needs it, or if it does not load. */
	struct walker *walker;
	/* Why it has not loaded, or 0. While this is set, there is no new attempt. */
	int failure;
	struct pmud_error reason;
	/* NULL unless [OffCPU] runs. */
	struct offcpu_hook *offcpu;
};

/* Loads the walker if need be, or else changes the selection to STACKS_BY_COPIES with a note. */
void stack_method_choose(struct event_selection *selection, struct walker_state *state,
                         const struct cpus *cpus);

/* Loads what STACKS_OFF_CPU needs, for which there is no other way. */
int stack_method_load_offcpu(struct walker_state *state, struct pmud_error *error);

/* What to open for a selected event. Its samples are stored as if it had been opened unchanged. */
struct perf_event_attr stack_method_attr(enum stack_method method, struct perf_event_attr attr);

/* An estimate of the bytes that the method adds to a sample in the ring. */
size_t stack_method_sample_size(enum stack_method method);
