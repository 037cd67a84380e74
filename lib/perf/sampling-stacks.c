/* How [Stacks] samples call stacks: on cycles or on a timer, and who finds the callers. */
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/perf/sampling-ops.h"

const char *const call_graph_names[N_CALL_GRAPHS] = {
	[CALL_GRAPH_AUTO] = "auto",
	[CALL_GRAPH_DWARF] = "dwarf",
	[CALL_GRAPH_FP] = "fp",
	[CALL_GRAPH_LBR] = "lbr",
};

static int parse_key(struct sampling_request *request, const char *text, struct pmud_error *error)
{
	for (enum call_graph value = 0; value < N_CALL_GRAPHS; value++) {
		if (text_equal_fold(text, call_graph_names[value])) {
			request->call_graph = value;
			return 0;
		}
	}
	return error_set(error, -EINVAL, "'%.40s' is not auto, fp, dwarf or lbr", text);
}

static void write_key(struct buffer *out, const struct sampling_request *request)
{
	json_write_string(out, "callGraph", call_graph_names[request->call_graph]);
}

static int adapt(struct probe *probe, const char **ret_note)
{
	struct sampling_request *request = &probe->request;

	if (UNWIND_HOST_MACHINE != EM_NONE || request->call_graph == CALL_GRAPH_LBR)
		return 0;
	if (request->call_graph == CALL_GRAPH_DWARF)
		*ret_note = "pmud reads unwind tables only on x86-64 and arm64";
	request->call_graph = CALL_GRAPH_FP;
	return 0;
}

static int add_lbr_call_stacks(struct probe *probe)
{
	if (probe->pmus->count == 0 || probe->request.call_graph != CALL_GRAPH_LBR)
		return CANDIDATE_ABSENT;
	return probe_add_text(probe, "cycles");
}

static int add_cycles(struct probe *probe)
{
	sampling_request_drop_lbr(&probe->request);
	return probe->pmus->count > 0 ? probe_add_text(probe, "cycles") : CANDIDATE_ABSENT;
}

static int add_clock(struct probe *probe)
{
	sampling_request_drop_lbr(&probe->request);
	return probe_add_text(probe, "cpu-clock");
}

static const struct event_candidate candidates[] = {
	{ "cycles", NULL, add_lbr_call_stacks, NULL },
	{ "cycles", NULL, add_cycles, NULL },
	{ "cpu-clock", NULL, add_clock,
	  "this host has no hardware PMU, so a timer stands in for cycles" },
	{},
};

static int set_attr(struct probe *probe, const struct core_pmu *pmu, struct sampling_spec *spec)
{
	struct perf_event_attr *attr = &spec->attr;

	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (probe->request.call_graph == CALL_GRAPH_AUTO)
		probe->selection->stack_method = STACKS_BY_WALKER;
	if (probe->request.call_graph == CALL_GRAPH_DWARF)
		probe->selection->stack_method = STACKS_BY_COPIES;
	if (probe->request.call_graph == CALL_GRAPH_LBR) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
		                           PERF_SAMPLE_BRANCH_NO_CYCLES |
		                           PERF_SAMPLE_BRANCH_NO_FLAGS;
		attr->exclude_callchain_user = true;
	}
	return 0;
}

static const char *describe(const struct event_selection *selection)
{
	if (selection->stack_method == STACKS_BY_WALKER)
		return "unwind tables in BPF";
	if (selection->stack_method == STACKS_BY_COPIES)
		return "unwind tables and copies of the stack";
	return selection->events->spec.attr.branch_sample_type != 0 ? "LBR call stacks"
	                                                            : "frame pointers";
}

const struct sampling_ops stacks_sampling_ops = {
	/* Not a round number, to avoid sampling in lockstep with periodic work. */
	.default_frequency = 49, .key = "CallGraph",       .parse_key = parse_key,
	.write_key = write_key,  .candidates = candidates, .expected_events = "cycles",
	.set_attr = set_attr,    .describe = describe,     .adapt = adapt,
};
