#include "lib/perf/probe.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/perf/diagnose.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/utsname.h>

enum {
	/*
	 * No skid. The level above confines an event to counter 0 on recent cores, so that loads
	 * and stores would take turns.
	 */
	PRECISE_MEMORY = 2,
	/* The kernel does not let a clock tick faster, whatever period it was asked for. */
	CLOCK_PERIOD_MIN_NS = 10000,
	IBS_PERIOD_STEP = 16,
	/* Event and unit mask. */
	INTEL_EVENT_MASK = 0xffff,
	INTEL_MEM_LOADS = 0x01cd,
};

void draft_note(struct draft *draft, const char *format, ...)
{
	struct pmud_error *note = &draft->recipe->note;
	char sentence[sizeof(note->message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(sentence, sizeof(sentence), format, arguments);
	va_end(arguments);
	if (!strstr(note->message, sentence))
		error_format(note, "%s%s%s", note->message, note->message[0] ? "; " : "", sentence);
}

static bool is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
	                                            attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static bool is_ibs(const struct draft *draft, const struct perf_event_attr *attr)
{
	_cleanup_(sysfs_pmu_deinit) struct sysfs_pmu pmu = {};

	return sysfs_pmu_init(&pmu, draft->encoder->sysfs, "ibs_op", NULL) == 0 &&
	       pmu.type == attr->type;
}

static uint64_t allowed_frequency(struct draft *draft)
{
	const uint64_t wanted = draft->request.frequency;
	_cleanup_free_ char *text = NULL;
	uint64_t limit = 0;

	if (file_read_attribute(AT_FDCWD, "/proc/sys/kernel/perf_event_max_sample_rate", &text) <
	            0 ||
	    text_to_u64(text, 10, &limit) < 0 || wanted <= limit)
		return wanted;
	draft_note(draft, "kernel.perf_event_max_sample_rate holds the frequency to %" PRIu64,
	           limit);
	return limit;
}

static void set_rate(struct draft *draft, struct perf_event_attr *attr)
{
	attr->freq = draft->request.period == 0;

	/* With a fixed period and this bit, a software event would sample every time. */
	if (attr->freq)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	attr->sample_period = attr->freq ? allowed_frequency(draft) : draft->request.period;
	if (!attr->freq && is_clock(attr))
		attr->sample_period = MAX(attr->sample_period, CLOCK_PERIOD_MIN_NS);
}

static void set_contents(const struct draft *draft, struct perf_event_attr *attr)
{
	const struct sampling_request *request = &draft->request;

	attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr->sample_id_all = true;
	if (draft->pid < 0)
		attr->sample_type |= PERF_SAMPLE_CGROUP;

	if (request->kind == SAMPLE_MEMORY) {
		attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
		if (attr->type != PERF_TYPE_SOFTWARE)
			attr->sample_type |= PERF_SAMPLE_WEIGHT_STRUCT;
	} else if (request->kind == SAMPLE_BRANCHES) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = request->branch_filter;
	} else {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	}

	if (request->lbr_call_stack) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
		                           PERF_SAMPLE_BRANCH_NO_CYCLES |
		                           PERF_SAMPLE_BRANCH_NO_FLAGS;
		attr->exclude_callchain_user = true;
	}
}

/* IBS samples every kind of operation, and refuses each exclude flag. */
static void suit_ibs(struct draft *draft, struct perf_event_attr *attr)
{
	draft->recipe->software_filter = (struct software_filter){
		.other_operations = draft->request.kind == SAMPLE_MEMORY,
		.user = attr->exclude_user,
		.kernel = attr->exclude_kernel,
		.loads_below = draft->request.wants_all_ibs_loads ? 0 : draft->request.min_latency,
	};
	attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = attr->exclude_idle = false;
	attr->exclude_host = attr->exclude_guest = false;
	if (!attr->freq)
		attr->sample_period =
			howmany(attr->sample_period, IBS_PERIOD_STEP) * IBS_PERIOD_STEP;
}

/* An older kernel takes the same attr, and marks each sample as neither a load nor a store. */
static bool ibs_will_do(struct draft *draft)
{
	struct utsname host;

	if (draft->request.kind != SAMPLE_MEMORY || uname(&host) < 0 ||
	    strverscmp(host.release, "6.1") >= 0)
		return true;
	if (draft->request.event)
		draft_note(draft,
		           "before Linux 6.1, IBS gives no loads or stores without a backport");
	else
		error_format(draft->error,
		             "IBS gives addresses only from Linux 6.1; if this kernel "
		             "has that backported, set Event=ibs_op/cnt_ctl=1/");
	return draft->request.event;
}

static void suit_core(const struct draft *draft, const struct core_pmu *pmu,
                      struct sampling_spec *event)
{
	struct perf_event_attr *attr = &event->attr;

	/* A guest's addresses mean nothing in the host's processes. */
	attr->exclude_guest |= !attr->exclude_host;
	if (draft->request.kind != SAMPLE_MEMORY)
		return;

	if (attr->precise_ip < PRECISE_MEMORY)
		attr->precise_ip = PRECISE_MEMORY;
	if ((attr->config & INTEL_EVENT_MASK) == INTEL_MEM_LOADS &&
	    sysfs_pmu_find_alias(&pmu->sysfs, "mem-loads-aux"))
		event->leader_config = INTEL_MEM_LOADS_AUX;
}

/* Asks for less and less, until the kernel agrees or there is nothing left to give up. */
static int negotiate(const struct draft *draft, const struct core_pmu *pmu,
                     struct sampling_spec *event)
{
	const struct sampling_target target = { draft->pid,
		                                draft->pid < 0 ? core_pmu_any_cpu(pmu) : -1 };
	/* Only a precise sample has an address. */
	const uint32_t least_precise = pmu && draft->request.kind == SAMPLE_MEMORY;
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

static const char *cause_of(const struct draft *draft, const struct core_pmu *pmu,
                            const struct perf_event_attr *attr, int code)
{
	const bool for_core = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_RAW ||
	                      attr->type == PERF_TYPE_HW_CACHE;

	if (code == -ENOENT && for_core && draft->pmus->count == 0)
		return DIAGNOSE_NO_PMU;
	if (code == -EOPNOTSUPP && attr->branch_sample_type != 0)
		return pmu ? "the processor or the hypervisor offers no branch records (LBR), or "
		             "none "
		             "with this filter"
		           : "only the processor's own events come with branch records (LBR)";
	if (code == -EOPNOTSUPP && pmu && attr->precise_ip > 0)
		return "the processor or the hypervisor offers no precise sampling (PEBS) of it";
	return diagnose_sampling(attr, code, draft->encoder->sysfs);
}

int draft_add(struct draft *draft, const char *name, struct perf_event_attr attr)
{
	const struct core_pmu *pmu = core_pmus_find(draft->pmus, &attr);
	struct event_selection *recipe = draft->recipe;
	struct selected_event event = { .spec.attr = attr };

	/* It is added where it is needed, and samples nothing. */
	if (pmu && draft->request.kind == SAMPLE_MEMORY && attr.config == INTEL_MEM_LOADS_AUX)
		return 0;
	if (recipe->n_events == SELECTED_EVENTS_MAX)
		return error_set(draft->error, -E2BIG, "more than %d events", SELECTED_EVENTS_MAX);

	set_contents(draft, &event.spec.attr);
	set_rate(draft, &event.spec.attr);
	event.spec.attr.exclude_idle |= is_clock(&attr);
	if (pmu) {
		suit_core(draft, pmu, &event.spec);
	} else if (is_ibs(draft, &attr)) {
		if (!ibs_will_do(draft))
			return -EOPNOTSUPP;
		suit_ibs(draft, &event.spec.attr);
	}

	const int r = negotiate(draft, pmu, &event.spec);

	if (r < 0)
		return error_set(draft->error, r, "cannot sample %.100s (%s): %s", name,
		                 strerrorname_np(-r), cause_of(draft, pmu, &event.spec.attr, r));

	if (attr.precise_ip > 0 && event.spec.attr.precise_ip == 0)
		draft_note(draft, "%s cannot be sampled precisely here, so its samples have skid",
		           name);

	/* Reports and exports learn the threshold from the name. */
	if (!pmu && recipe->software_filter.loads_below > 0)
		snprintf(event.name, sizeof(event.name), "ibs_op/cnt_ctl=%d,ldlat=%" PRIu32 "/",
		         (attr.config & IBS_COUNT_OPERATIONS) != 0,
		         recipe->software_filter.loads_below);
	else
		snprintf(event.name, sizeof(event.name), "%s", name);
	snprintf(event.core_pmu, sizeof(event.core_pmu), "%s", pmu ? pmu->sysfs.name : "");
	if (pmu)
		event.cpus = pmu->cpus;
	else
		memset(&event.cpus, 0xff, sizeof(event.cpus));
	recipe->events[recipe->n_events++] = event;
	return 0;
}

/* On a hybrid processor, an event has a part for each kind of core that can count it. */
static int add_parts(struct draft *draft, const struct pmud_event *event)
{
	int r = 0;

	if (event->failure != 0)
		return error_set(draft->error, event->failure, "%s", event->failure_reason);
	if (event_selection_check_event(draft->request.kind, event, draft->encoder, draft->error) <
	    0)
		return -EINVAL;
	for (size_t i = 0; event->reach == EVENT_REACH_WANTED && i < draft->pmus->count; i++)
		if (!event_part_on(event, draft->pmus->items[i].sysfs.name))
			draft_note(draft, "%s is not sampled on every kind of core: %s lacks it",
			           event->name, draft->pmus->items[i].sysfs.name);
	if (!event->next)
		return draft_add(draft, event->name, event->attr);

	for (const struct pmud_event *part = event; r >= 0 && part; part = part->next) {
		char name[SELECTION_NAME_MAX + 1];

		/* All the cores of that kind are offline. */
		if (!part->host_wide && !core_pmus_find(draft->pmus, &part->attr))
			continue;
		snprintf(name, sizeof(name), "%.40s/%.80s/", part->pmu, event->name);
		r = draft_add(draft, name, part->attr);
	}
	return r;
}

int draft_add_text(struct draft *draft, const char *format, ...)
{
	_cleanup_(event_list_deinit) struct pmud_event_list list = {};
	size_t offset = 0;
	va_list arguments;

	va_start(arguments, format);

	_cleanup_free_ char *text = text_vformat(format, arguments);

	va_end(arguments);

	int r = text ? encoder_append(draft->encoder, text, &list, &offset, draft->error)
	             : error_oom(draft->error);

	for (size_t i = 0; r >= 0 && i < list.count; i++)
		r = add_parts(draft, &list.events[i]);
	return r;
}
