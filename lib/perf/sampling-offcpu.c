/*
 * How [OffCPU] samples the time for which tasks are blocked. BPF programs take the samples, so the
 * event only describes them: see lib/sample/wait-kind.h.
 */
#include "lib/base/error.h"
#include "lib/perf/sampling-ops.h"

static int finish_section(struct sampling_request *request, const struct pmud_encoder *encoder,
                          struct pmud_error *error)
{
	if (request->event)
		return error_set(error, -EINVAL,
		                 "[OffCPU] takes no Event=: it always samples the time blocked");
	if (request->period > 0)
		return error_set(error, -EINVAL,
		                 "[OffCPU] takes no Period=; limit its samples with Frequency=");
	if (request->housekeeping_only)
		return error_set(error, -EINVAL,
		                 "[OffCPU] takes no CPUs=housekeeping: it interrupts no CPU");
	return 0;
}

static int add_output(struct probe *probe)
{
	if (UNWIND_HOST_MACHINE == EM_NONE)
		return error_set(probe->error, -EOPNOTSUPP,
		                 "pmud samples blocked tasks only on x86-64 and arm64");
	return probe_add_attr(probe, "offcpu-time",
	                      (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
	                                                .config = PERF_COUNT_SW_BPF_OUTPUT });
}

static const struct event_candidate candidates[] = {
	{ "offcpu-time", NULL, add_output, NULL },
	{},
};

static int set_attr(struct probe *probe, const struct core_pmu *pmu, struct sampling_spec *spec)
{
	spec->attr.sample_type |=
		PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC;
	probe->selection->stack_method = STACKS_OFF_CPU;
	return 0;
}

static const char *describe(const struct event_selection *selection)
{
	return "scheduler hooks and unwind tables in BPF";
}

const struct sampling_ops offcpu_sampling_ops = {
	.default_frequency = 499,
	.finish_section = finish_section,
	.candidates = candidates,
	.set_attr = set_attr,
	.describe = describe,
};
