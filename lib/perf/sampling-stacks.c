/* How [Stacks] samples call stacks: from the LBR or by frame pointers, on cycles or on a timer. */
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/perf/sampling-ops.h"

static int parse_key(struct sampling_request *request, const char *text, struct pmud_error *error)
{
	request->lbr_call_stack = text_equal_fold(text, "lbr");
	if (!request->lbr_call_stack && !text_equal_fold(text, "fp"))
		return error_set(error, -EINVAL, "'%.40s' is neither fp nor lbr", text);
	return 0;
}

static void write_key(struct buffer *out, const struct sampling_request *request)
{
	json_write_string(out, "callGraph", request->lbr_call_stack ? "lbr" : "fp");
}

static int add_lbr_call_stacks(struct probe *probe)
{
	if (probe->pmus->count == 0 || !probe->request.lbr_call_stack)
		return CANDIDATE_ABSENT;
	return probe_add_text(probe, "cycles");
}

static int add_frame_pointers(struct probe *probe)
{
	probe->request.lbr_call_stack = false;
	return probe->pmus->count > 0 ? probe_add_text(probe, "cycles") : CANDIDATE_ABSENT;
}

static int add_clock(struct probe *probe)
{
	probe->request.lbr_call_stack = false;
	return probe_add_text(probe, "cpu-clock");
}

static const struct event_candidate candidates[] = {
	{ "cycles", "LBR call stacks", add_lbr_call_stacks, NULL },
	{ "cycles", "frame pointers", add_frame_pointers, NULL },
	{ "cpu-clock", "frame pointers", add_clock,
	  "this host has no hardware PMU, so a timer stands in for cycles" },
	{},
};

static int set_attr(struct probe *probe, const struct core_pmu *pmu, struct sampling_spec *spec)
{
	struct perf_event_attr *attr = &spec->attr;

	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (probe->request.lbr_call_stack) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
		                           PERF_SAMPLE_BRANCH_NO_CYCLES |
		                           PERF_SAMPLE_BRANCH_NO_FLAGS;
		attr->exclude_callchain_user = true;
	}
	return 0;
}

static const char *describe(const struct perf_event_attr *attr)
{
	return attr->branch_sample_type != 0 ? "LBR call stacks" : "frame pointers";
}

const struct sampling_ops stacks_sampling_ops = {
	/* Not a round number, to avoid sampling in lockstep with periodic work. */
	.default_frequency = 49, .key = "CallGraph",       .parse_key = parse_key,
	.write_key = write_key,  .candidates = candidates, .expected_events = "cycles",
	.set_attr = set_attr,    .describe = describe,
};
