#include "lib/perf/sampling-request.h"

#include "lib/base/text.h"
#include "lib/perf/branch-filter.h"

#include <linux/perf_event.h>
#include <sys/param.h>

struct sampling_request sampling_request_default(enum sample_kind kind)
{
	static const struct sampling_request defaults[N_SAMPLE_KINDS] = {
		{ .kind = SAMPLE_MEMORY, .frequency = 100 },
		{ .kind = SAMPLE_BRANCHES,
		  .frequency = 100,
		  .branch_filter = PERF_SAMPLE_BRANCH_ANY },
		/* Not a round number, so as not to keep step with periodic work. */
		{ .kind = SAMPLE_STACKS, .frequency = 49 },
	};

	return defaults[kind];
}

bool sampling_request_same_event(const struct sampling_request *a, const struct sampling_request *b)
{
	return a->kind == b->kind && text_equal(a->event ? a->event : "", b->event ? b->event : "");
}

static uint32_t latency_of(const struct sampling_request *request)
{
	return request->min_latency > 0 ? request->min_latency : SAMPLING_MIN_LATENCY_DEFAULT;
}

void sampling_request_merge(struct sampling_request *request, const struct sampling_request *other)
{
	/* The two cannot be compared, and only a period promises anything about each event. */
	if (other->period > 0 && (request->period == 0 || other->period < request->period))
		request->period = other->period;
	request->frequency = request->period > 0 ? 0 : MAX(request->frequency, other->frequency);

	request->wants_all_ibs_loads |= request->min_latency == 0 || other->min_latency == 0;
	if (latency_of(other) < latency_of(request))
		request->min_latency = other->min_latency;
	request->branch_filter = branch_filter_merge(request->branch_filter, other->branch_filter);
	request->lbr_call_stack &= other->lbr_call_stack;
}
