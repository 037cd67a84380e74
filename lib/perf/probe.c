#include "lib/perf/probe.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/event/generic.h"
#include "lib/perf/sampling-ops.h"

#include <inttypes.h>

enum {
	/*
	 * The kernel's minimum period for cpu-clock and task-clock, whatever period is requested.
	 */
	CLOCK_PERIOD_MIN_NS = 10000,
	IBS_PERIOD_STEP = 16,
};

bool probe_is_ibs(const struct probe *probe, const struct perf_event_attr *attr)
{
	_cleanup_(sysfs_pmu_deinit) struct sysfs_pmu pmu = {};

	return sysfs_pmu_init(&pmu, probe->encoder->sysfs, "ibs_op", NULL) == 0 &&
	       pmu.type == attr->type;
}

static void set_rate(struct probe *probe, struct perf_event_attr *attr)
{
	_cleanup_free_ char *text = NULL;
	uint64_t limit = 0;

	attr->freq = probe->request.period == 0;
	if (!attr->freq) {
		attr->sample_period = probe->request.period;
		if (generic_is_clock(attr))
			attr->sample_period = MAX(attr->sample_period, CLOCK_PERIOD_MIN_NS);
		return;
	}

	/*
	 * Set only in frequency mode. With a fixed period and this bit, a software event would take
	 * a sample at every occurrence.
	 */
	attr->sample_type |= PERF_SAMPLE_PERIOD;
	attr->sample_freq = probe->request.frequency;
	if (file_read_attributef(&text, "/proc/sys/kernel/perf_event_max_sample_rate") < 0 ||
	    text_to_u64(text, 10, &limit) < 0 || attr->sample_freq <= limit)
		return;
	event_selection_note(probe->selection,
	                     "kernel.perf_event_max_sample_rate holds the frequency to %" PRIu64,
	                     limit);
	attr->sample_freq = limit;
}

/* IBS refuses every exclude flag, so pmud filters by mode in software. */
static void adapt_to_ibs(struct software_filter *filter, struct perf_event_attr *attr)
{
	filter->user = attr->exclude_user;
	filter->kernel = attr->exclude_kernel;
	attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = attr->exclude_idle = false;
	attr->exclude_host = attr->exclude_guest = false;
	if (!attr->freq)
		attr->sample_period =
			howmany(attr->sample_period, IBS_PERIOD_STEP) * IBS_PERIOD_STEP;
}

static void set_common_attr(struct probe *probe, const struct core_pmu *pmu,
                            struct perf_event_attr *attr)
{
	attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr->sample_id_all = true;
	if (probe->pid < 0)
		attr->sample_type |= PERF_SAMPLE_CGROUP;
	set_rate(probe, attr);
	if (generic_is_clock(attr))
		attr->exclude_idle = true;

	/* A guest's addresses mean nothing in the host's processes. */
	if (pmu && !attr->exclude_host)
		attr->exclude_guest = true;
	if (!pmu && probe_is_ibs(probe, attr))
		adapt_to_ibs(&probe->selection->software_filter, attr);
}

/*
 * Lowers precise_ip, and then drops the saving of branch types, until the kernel accepts the event.
 */
static int open_with_fallbacks(const struct probe *probe, const struct core_pmu *pmu,
                               struct sampling_spec *event)
{
	const struct sampling_target target = { probe->pid,
		                                probe->pid < 0 ? core_pmu_any_cpu(pmu) : -1 };
	const uint32_t least_precise = pmu && sampling_ops[probe->request.kind]->needs_precise;
	struct perf_event_attr *attr = &event->attr;

	for (;;) {
		const int r = sampling_event_probe(event, target);

		if (r != -EOPNOTSUPP && r != -EINVAL)
			return r;
		if (attr->precise_ip > least_precise)
			attr->precise_ip--;
		else if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_TYPE_SAVE)
			attr->branch_sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_TYPE_SAVE;
		else
			return r;
	}
}

static const char *refusal_cause(const struct probe *probe, const struct core_pmu *pmu,
                                 const struct perf_event_attr *attr, int code)
{
	const bool for_core = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_RAW ||
	                      attr->type == PERF_TYPE_HW_CACHE;

	if (code == -ENOENT && for_core && probe->pmus->count == 0)
		return DIAGNOSE_NO_PMU;
	if (code == -EOPNOTSUPP && attr->branch_sample_type != 0)
		return pmu ? "the processor or the hypervisor offers no branch records (LBR), or "
		             "none with this filter"
		           : "only the processor's own events come with branch records (LBR)";
	if (code == -EOPNOTSUPP && pmu && attr->precise_ip > 0)
		return "the processor or the hypervisor offers no precise sampling (PEBS) of it";
	return diagnose_sampling(attr, code, probe->encoder->sysfs);
}

int probe_add_attr(struct probe *probe, const char *name, struct perf_event_attr attr)
{
	const struct core_pmu *pmu = core_pmus_find(probe->pmus, &attr);
	struct event_selection *selection = probe->selection;
	struct selected_event event = { .spec.attr = attr };

	set_common_attr(probe, pmu, &event.spec.attr);

	int r = sampling_ops[probe->request.kind]->set_attr(probe, pmu, &event.spec);

	if (r != 0)
		return MIN(r, 0);
	if (selection->n_events == SELECTED_EVENTS_MAX)
		return error_set(probe->error, -E2BIG, "more than %d events", SELECTED_EVENTS_MAX);

	r = open_with_fallbacks(probe, pmu, &event.spec);
	if (r < 0)
		return error_set(probe->error, r, "cannot sample %.100s (%s): %s", name,
		                 strerrorname_np(-r),
		                 refusal_cause(probe, pmu, &event.spec.attr, r));

	if (attr.precise_ip > 0 && event.spec.attr.precise_ip == 0)
		event_selection_note(
			probe->selection,
			"%s cannot be sampled precisely here, so its samples have skid", name);

	/* Reports and exports read the latency threshold from the event's name. */
	if (!pmu && selection->software_filter.loads_below > 0)
		snprintf(event.name, sizeof(event.name), "ibs_op/cnt_ctl=%d,ldlat=%" PRIu32 "/",
		         (attr.config & IBS_COUNT_OPERATIONS) != 0,
		         selection->software_filter.loads_below);
	else
		snprintf(event.name, sizeof(event.name), "%s", name);
	snprintf(event.core_pmu, sizeof(event.core_pmu), "%s", pmu ? pmu->sysfs.name : "");
	if (pmu)
		event.cpus = pmu->cpus;
	else
		memset(&event.cpus, 0xff, sizeof(event.cpus));
	selection->events[selection->n_events++] = event;
	return 0;
}

/* On a hybrid processor, an event has a part for each kind of core that can count it. */
static int add_parts(struct probe *probe, const struct pmud_event *event)
{
	if (event->failure != 0)
		return error_set(probe->error, event->failure, "%s", event->failure_reason);

	int r = event_selection_check_event(probe->request.kind, event, probe->encoder,
	                                    probe->error);

	if (r < 0)
		return r;
	for (size_t i = 0; event->coverage == EVENT_COVERS_FOUND && i < probe->pmus->count; i++)
		if (!event_part_on(event, probe->pmus->items[i].sysfs.name))
			event_selection_note(probe->selection,
			                     "%s is not sampled on every kind of core: %s lacks it",
			                     event->name, probe->pmus->items[i].sysfs.name);
	if (event->min_latency > 0) {
		probe->request.min_latency = event->min_latency;
		probe->request.wants_all_ibs_loads = false;
	}
	if (!event->next)
		return probe_add_attr(probe, event->name, event->attr);

	for (const struct pmud_event *part = event; r >= 0 && part; part = part->next) {
		char name[SELECTION_NAME_MAX + 1];

		/* Skip the part if all the cores of its type are offline. */
		if (!part->host_wide && !core_pmus_find(probe->pmus, &part->attr))
			continue;
		snprintf(name, sizeof(name), "%.40s/%.80s/", part->pmu, event->name);
		r = probe_add_attr(probe, name, part->attr);
	}
	return r;
}

int probe_add_text(struct probe *probe, const char *format, ...)
{
	_cleanup_(event_list_deinit) struct pmud_event_list list = {};
	size_t offset = 0;
	va_list arguments;

	va_start(arguments, format);

	_cleanup_free_ char *text = text_vformat(format, arguments);

	va_end(arguments);

	int r = text ? encoder_append(probe->encoder, text, &list, &offset, probe->error)
	             : error_oom(probe->error);

	for (size_t i = 0; r >= 0 && i < list.count; i++)
		r = add_parts(probe, &list.events[i]);
	return r;
}
