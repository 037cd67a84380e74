/*
 * What a profile's sampling section asks for, whatever the hardware. event-selection.h turns it
 * into perf events.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/perf/sample-kind.h"

#include <pmud/error.h>

/* The values of CallGraph=. Where requests are merged, the earlier one wins. */
enum call_graph {
	/* Unwind tables: walked in BPF, or else in copies of the stack. */
	CALL_GRAPH_AUTO,
	/* Unwind tables, always in copies of the stack. */
	CALL_GRAPH_DWARF,
	CALL_GRAPH_FP,
	CALL_GRAPH_LBR,
	N_CALL_GRAPHS
};

extern const char *const call_graph_names[N_CALL_GRAPHS];

struct sampling_request {
	enum sample_kind kind;
	/* Event text, or NULL for the best that the host has. */
	const char *event;
	/* Samples a second on each CPU, or events for each sample. Exactly one is set. */
	uint64_t frequency;
	uint64_t period;
	/* CPUs=housekeeping: the CPUs in the kernel's nohz_full= are not to be sampled. */
	bool housekeeping_only;
	/* Memory: only loads that take at least this many cycles. 0 for the default. */
	uint32_t min_latency;
	/*
	 * Memory: one of the merged requests had no MinLatency=. IBS has no default threshold, so
	 * all its loads must be kept.
	 */
	bool wants_all_ibs_loads;
	/* Branches: PERF_SAMPLE_BRANCH_ bits. With no privilege level, the event's own apply. */
	uint64_t branch_filter;
	/* Stacks: how the callers in user space are found. */
	enum call_graph call_graph;
};

/* Parses the value of a numeric key, which must be from 1 to maximum. */
int sampling_request_parse_number(const char *text, uint64_t maximum, uint64_t *ret,
                                  struct pmud_error *error);

/* min_latency, or its default for Intel's load events. */
static inline uint32_t sampling_request_latency(const struct sampling_request *request)
{
	return request->min_latency > 0 ? request->min_latency : 30;
}

/* Where there is no LBR call stack to be had, frame pointers are followed. */
static inline void sampling_request_drop_lbr(struct sampling_request *request)
{
	if (request->call_graph == CALL_GRAPH_LBR)
		request->call_graph = CALL_GRAPH_FP;
}

/* Writes the JSON members of the varlink type io.pmud.reports.Request. */
void sampling_request_write_json(struct buffer *out, const struct sampling_request *request);

/* Whether the two requests have the same kind and the same event text. */
bool sampling_request_same_event(const struct sampling_request *a,
                                 const struct sampling_request *b);

/* Widens request so that its samples also satisfy other, which is for the same event. */
void sampling_request_merge(struct sampling_request *request, const struct sampling_request *other);
