/* What a profile's section asks to have sampled, before any hardware has been looked at. */
#pragma once

#include "lib/perf/sample-kind.h"

#include <stdbool.h>
#include <stdint.h>

struct sampling_request {
	enum sample_kind kind;
	/* Event text, or NULL for the best that the host has. */
	const char *event;
	/* Samples a second on each CPU, or events for each sample. Exactly one is set. */
	uint64_t frequency;
	uint64_t period;
	/* Memory: in cycles. 0 for the default. */
	uint32_t min_latency;
	/* Memory: it also serves a section with no least latency, for which IBS has no default. */
	bool wants_all_ibs_loads;
	/* Branches: PERF_SAMPLE_BRANCH_ bits. With no privilege level, the event's own apply. */
	uint64_t branch_filter;
	/* Stacks: the processor's call stack, in place of frame pointers. */
	bool lbr_call_stack;
};

enum {
	SAMPLING_MIN_LATENCY_DEFAULT = 30
};

/* What a section with no keys asks for. */
struct sampling_request sampling_request_default(enum sample_kind kind);

/* Whether the two are of one kind, and spell their events alike. */
bool sampling_request_same_event(const struct sampling_request *a,
                                 const struct sampling_request *b);

/* Widens a request so that it also serves another for the same event. */
void sampling_request_merge(struct sampling_request *request, const struct sampling_request *other);
