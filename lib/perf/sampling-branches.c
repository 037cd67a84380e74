/* How [Branches] samples taken branches: with AMD's BRS, or else with the LBR. */
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/perf/branch-filter.h"
#include "lib/perf/sampling-ops.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
	/* BRS needs a period above its depth of 16. */
	BRS_PERIOD_MIN = 17,
	/*
	 * A rough rate of taken branches on a busy core. BRS has no frequency mode, so this
	 * converts a frequency into a period.
	 */
	BRS_BRANCHES_PER_SECOND = 400 * 1000 * 1000,
};

static int parse_key(struct sampling_request *request, const char *text, struct pmud_error *error)
{
	return branch_filter_add(&request->branch_filter, text, error);
}

static void write_key(struct buffer *out, const struct sampling_request *request)
{
	_cleanup_(buffer_deinit) struct buffer filter = {};

	branch_filter_format(&filter, request->branch_filter);
	json_write_string(out, "filter", buffer_text(&filter));
}

/*
 * Checks the request against cores.txt. This is for an offline encoder, which describes another
 * host and so cannot probe its kernel.
 */
static int check_model(const struct sampling_request *request, const struct pmud_encoder *encoder,
                       struct pmud_error *error)
{
	const struct pmu *pmu = encoder->pmus->items;
	const struct cpu_db_row *row = cpu_db_find(pmu->core, "branch-records", NULL);
	const bool uses_brs = !request->event || strstr(request->event, "branch-brs");

	if (row && text_equal(row->name, "none"))
		return error_set(error, -ENODEV,
		                 "[Branches] cannot run on %s, which records no branches",
		                 encoder->cpu.name);
	if (row && !(uses_brs && sysfs_pmu_find_alias(&pmu->sysfs, "branch-brs")))
		return error_set(
			error, -ENODEV,
			"[Branches] runs on %s only with the event branch-brs, which Linux has "
			"only "
			"if the processor has BRS and the kernel CONFIG_PERF_EVENTS_AMD_BRS",
			encoder->cpu.name);
	return 0;
}

static int finish_section(struct sampling_request *request, const struct pmud_encoder *encoder,
                          struct pmud_error *error)
{
	if ((request->branch_filter & BRANCH_FILTER_TYPES) == 0)
		request->branch_filter |= PERF_SAMPLE_BRANCH_ANY;

	uint64_t filter = request->branch_filter;
	const char *note = NULL;
	const int r = branch_filter_adapt(&filter, encoder, &note, error);

	if (note)
		return error_set(error, 1, "%s", note);
	return r == 0 && encoder->offline ? check_model(request, encoder, error) : r;
}

static int adapt(struct probe *probe, const char **ret_note)
{
	uint64_t *filter = &probe->request.branch_filter;
	const int r = branch_filter_adapt(filter, probe->encoder, ret_note, probe->error);

	*filter |= PERF_SAMPLE_BRANCH_TYPE_SAVE;
	return r;
}

/*
 * Samples only in the privilege levels that the filter records. A sample in any other level would
 * repeat the previous sample's branches.
 */
static int add_in_filtered_modes(struct probe *probe, const char *event)
{
	const uint64_t levels = probe->request.branch_filter & BRANCH_FILTER_LEVELS;

	if (levels == PERF_SAMPLE_BRANCH_USER)
		return probe_add_text(probe, "%s:u", event);
	return probe_add_text(probe, "%s%s", event,
	                      levels == PERF_SAMPLE_BRANCH_KERNEL ? ":k" : "");
}

static int add_brs(struct probe *probe)
{
	struct sampling_request *request = &probe->request;
	const uint64_t unfiltered =
		(request->branch_filter & BRANCH_FILTER_LEVELS) | PERF_SAMPLE_BRANCH_ANY;

	if (probe->pmus->count != 1 ||
	    !sysfs_pmu_find_alias(&probe->pmus->items->sysfs, "branch-brs"))
		return CANDIDATE_ABSENT;

	if (request->branch_filter != (unfiltered | PERF_SAMPLE_BRANCH_TYPE_SAVE))
		event_selection_note(probe->selection,
		                     "BRS cannot filter, so branches of every type are recorded");
	request->branch_filter = unfiltered;
	if (request->period == 0) {
		request->period = BRS_BRANCHES_PER_SECOND / request->frequency | 1;
		event_selection_note(probe->selection,
		                     "BRS takes no frequency, so Period=%" PRIu64
		                     " stands in for it",
		                     request->period);
	}
	request->period = MAX(request->period, BRS_PERIOD_MIN);
	return add_in_filtered_modes(probe, "branch-brs");
}

static int add_lbr(struct probe *probe)
{
	return probe->pmus->count > 0 ? add_in_filtered_modes(probe, "cycles") : CANDIDATE_ABSENT;
}

static const struct event_candidate candidates[] = {
	{ "branch-brs", "AMD's branch sampling (BRS)", add_brs, NULL },
	{ "cycles", "branch records (LBR)", add_lbr, NULL },
	{},
};

static int set_attr(struct probe *probe, const struct core_pmu *pmu, struct sampling_spec *spec)
{
	spec->attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	spec->attr.branch_sample_type = probe->request.branch_filter;
	return 0;
}

static const char *describe(const struct event_selection *selection)
{
	return "branch records";
}

const struct sampling_ops branches_sampling_ops = {
	.default_frequency = 100,
	.key = "Filter",
	.key_is_list = true,
	.parse_key = parse_key,
	.write_key = write_key,
	.finish_section = finish_section,
	.candidates = candidates,
	.expected_events = "cycles",
	.adapt = adapt,
	.set_attr = set_attr,
	.describe = describe,
	.modes_follow_filter = true,
};
