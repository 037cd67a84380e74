#include "lib/perf/event-select.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"
#include "lib/perf/branch-filter.h"
#include "lib/perf/diagnose.h"
#include "lib/perf/probe.h"

#include <inttypes.h>

enum {
	/* Intel's manual allows no lower threshold. */
	INTEL_LATENCY_MIN = 3,
	/* Of the codes of fixed counters, those of the top-down fields have this bit. */
	INTEL_TOPDOWN_FIELD = 0x8000,
	/* BRS needs a period above its depth of 16. */
	BRS_PERIOD_MIN = 17,
	/* What a busy core takes, roughly. BRS has no frequency mode. */
	BRS_BRANCHES_PER_SECOND = 400 * 1000 * 1000,
};

/* A source's result when the host does not claim to have it, which needs no explanation. */
#define ABSENT 1

struct source {
	enum sample_kind kind;
	/* As Event= would name it. */
	const char *name;
	const char *description;
	int (*add)(struct draft *draft);
	/* What its use says about the host, if nothing better was even there to try. */
	const char *lack;
};

static int add_loads_and_stores(struct draft *draft)
{
	const uint32_t asked = draft->request.min_latency;
	const uint32_t latency =
		asked > 0 ? MAX(asked, INTEL_LATENCY_MIN) : SAMPLING_MIN_LATENCY_DEFAULT;

	for (size_t i = 0; i < draft->pmus->count; i++) {
		const struct sysfs_pmu *pmu = &draft->pmus->items[i].sysfs;
		int r = 0;

		if (!sysfs_pmu_find_alias(pmu, "mem-loads")) {
			draft_note(draft, "the %s PMU cannot sample loads and stores", pmu->name);
			continue;
		}
		if (sysfs_pmu_has_term(pmu, "ldlat"))
			r = draft_add_text(draft, "%s/mem-loads,ldlat=%" PRIu32 "/", pmu->name,
			                   latency);
		else
			r = draft_add_text(draft, "%s/mem-loads/", pmu->name);
		if (r < 0)
			return r;

		if (sysfs_pmu_find_alias(pmu, "mem-stores"))
			r = draft_add_text(draft, "%s/mem-stores/", pmu->name);
		if (error_is_shortage(r))
			return r;
		if (r < 0)
			draft_note(draft, "%s", draft->error->message);
	}
	return draft->recipe->n_events > 0 ? 0 : ABSENT;
}

static int add_ibs(struct draft *draft)
{
	_cleanup_(sysfs_pmu_deinit) struct sysfs_pmu pmu = {};
	const int r = sysfs_pmu_init(&pmu, draft->encoder->sysfs, "ibs_op", draft->error);

	if (r < 0)
		return r == -ENOENT ? ABSENT : r;
	return draft_add(draft, "ibs_op",
	                 (struct perf_event_attr){ .type = pmu.type,
	                                           .config = sysfs_pmu_has_term(&pmu, "cnt_ctl")
	                                                             ? IBS_COUNT_OPERATIONS
	                                                             : 0 });
}

static int add_page_faults(struct draft *draft)
{
	return draft_add_text(draft, "page-faults");
}

/* A sample in a mode whose branches are not recorded would only repeat the last one's. */
static const char *filtered_modes(const struct draft *draft)
{
	const uint64_t levels = draft->request.branch_filter & PERF_SAMPLE_BRANCH_PLM_ALL;

	if (levels == PERF_SAMPLE_BRANCH_USER)
		return ":u";
	return levels == PERF_SAMPLE_BRANCH_KERNEL ? ":k" : "";
}

static int add_cycles(struct draft *draft)
{
	return draft->pmus->count > 0 ? draft_add_text(draft, "cycles%s", filtered_modes(draft))
	                              : ABSENT;
}

static int add_branch_records(struct draft *draft)
{
	draft->request.branch_filter |= PERF_SAMPLE_BRANCH_TYPE_SAVE;
	return add_cycles(draft);
}

static int add_brs(struct draft *draft)
{
	const struct core_pmus *pmus = draft->pmus;
	const uint64_t levels = draft->request.branch_filter & PERF_SAMPLE_BRANCH_PLM_ALL;
	struct sampling_request *request = &draft->request;

	if (pmus->count != 1 || !sysfs_pmu_find_alias(&pmus->items->sysfs, "branch-brs"))
		return ABSENT;

	if (request->branch_filter != (levels | PERF_SAMPLE_BRANCH_ANY))
		draft_note(draft, "BRS cannot filter, so branches of every type are recorded");
	request->branch_filter = levels | PERF_SAMPLE_BRANCH_ANY;
	if (request->period == 0) {
		request->period = BRS_BRANCHES_PER_SECOND / request->frequency | 1;
		draft_note(draft, "BRS takes no frequency, so Period=%" PRIu64 " stands in for it",
		           request->period);
	}
	request->period = MAX(request->period, BRS_PERIOD_MIN);
	return draft_add_text(draft, "branch-brs%s", filtered_modes(draft));
}

static int add_lbr_call_stacks(struct draft *draft)
{
	return draft->request.lbr_call_stack ? add_cycles(draft) : ABSENT;
}

static int add_frame_pointers(struct draft *draft)
{
	draft->request.lbr_call_stack = false;
	return add_cycles(draft);
}

static int add_clock(struct draft *draft)
{
	draft->request.lbr_call_stack = false;
	return draft_add_text(draft, "cpu-clock");
}

/* Best first. */
static const struct source sources[] = {
	{ SAMPLE_MEMORY, "mem-loads,mem-stores", "precise loads and stores", add_loads_and_stores,
	  NULL },
	{ SAMPLE_MEMORY, "ibs_op", "the loads and stores among AMD's IBS samples", add_ibs, NULL },
	{ SAMPLE_MEMORY, "page-faults", "page-fault addresses", add_page_faults,
	  "this host cannot sample loads and stores, so levels and latencies are unknown" },
	{ SAMPLE_BRANCHES, "branch-brs", "AMD's branch sampling (BRS)", add_brs, NULL },
	{ SAMPLE_BRANCHES, "cycles", "branch records (LBR)", add_branch_records, NULL },
	{ SAMPLE_STACKS, "cycles", "LBR call stacks", add_lbr_call_stacks, NULL },
	{ SAMPLE_STACKS, "cycles", "frame pointers", add_frame_pointers, NULL },
	{ SAMPLE_STACKS, "cpu-clock", "frame pointers", add_clock,
	  "this host has no hardware PMU, so a timer stands in for cycles" },
};

static int add_named(struct draft *draft)
{
	if (draft->request.kind == SAMPLE_BRANCHES)
		draft->request.branch_filter |= PERF_SAMPLE_BRANCH_TYPE_SAVE;
	return draft_add_text(draft, "%s", draft->request.event);
}

static const char *describe_named(const struct event_selection *recipe)
{
	const struct perf_event_attr *attr = &recipe->events->spec.attr;

	if (recipe->kind == SAMPLE_STACKS)
		return attr->branch_sample_type != 0 ? "LBR call stacks" : "frame pointers";
	if (recipe->kind == SAMPLE_BRANCHES)
		return "branch records";
	return attr->type == PERF_TYPE_SOFTWARE ? "the addresses of a software event"
	                                        : "data addresses";
}

/* Each attempt starts afresh, so that one that fails leaves nothing behind. */
static int attempt(struct draft draft, const char *name, int (*add)(struct draft *draft))
{
	*draft.recipe = (struct event_selection){ .kind = draft.request.kind };
	snprintf(draft.recipe->name, sizeof(draft.recipe->name), "%s", name);
	return add(&draft);
}

static int choose_named(struct draft *draft)
{
	int r = attempt(*draft, draft->request.event, add_named);

	if (r == -EOPNOTSUPP && draft->request.lbr_call_stack) {
		const struct pmud_error refusal = *draft->error;

		draft->request.lbr_call_stack = false;
		r = attempt(*draft, draft->request.event, add_named);
		draft_note(draft, "%s", refusal.message);
	}
	if (r >= 0 && draft->recipe->n_events == 0)
		return error_set(draft->error, -EINVAL, "%.100s samples nothing by itself",
		                 draft->request.event);
	draft->recipe->description = describe_named(draft->recipe);
	return r;
}

static int choose_best(struct draft *draft)
{
	struct pmud_error refusal = {};
	int code = 0;

	for (const struct source *source = sources; source < sources + ARRAY_SIZE(sources);
	     source++) {
		const int r = source->kind == draft->request.kind
		                      ? attempt(*draft, source->name, source->add)
		                      : ABSENT;

		/* A shortage passes, and must not decide what is sampled from then on. */
		if (error_is_shortage(r))
			return r;
		if (r < 0) {
			refusal = *draft->error;
			code = r;
		}
		if (r != 0)
			continue;

		draft->recipe->description = source->description;
		if (code < 0 || source->lack)
			draft_note(draft, "%s", code < 0 ? refusal.message : source->lack);
		return 0;
	}
	if (code < 0)
		return error_set(draft->error, code, "%s", refusal.message);
	return error_set(draft->error, -ENODEV, DIAGNOSE_NO_PMU ", with branch records (LBR)");
}

int event_selection_choose(struct event_selection *recipe, const struct pmud_encoder *encoder,
                           const struct sampling_request *request, pid_t pid,
                           struct pmud_error *error)
{
	_cleanup_(core_pmus_deinit) struct core_pmus pmus = {};
	struct pmud_error cause = {};
	struct draft draft = { recipe, encoder, *request, &pmus, pid, &cause };
	const char *widened = NULL;
	int r = core_pmus_init(&pmus, encoder->sysfs, &cause);

	if (r >= 0 && request->kind == SAMPLE_BRANCHES)
		r = branch_filter_adapt(&draft.request.branch_filter, encoder, &widened, &cause);
	if (r >= 0)
		r = request->event ? choose_named(&draft) : choose_best(&draft);
	if (r >= 0 && widened)
		draft_note(&draft, "%s", widened);
	if (r >= 0)
		return 0;
	*recipe = (struct event_selection){ .kind = request->kind };
	return error_set(error, r, "%s", cause.message);
}

/* Whether an Intel processor records the address of a load or a store with the event. */
static bool has_data_address(const struct perf_event_attr *attr)
{
	/* Nehalem's and Knights Landing's, the load latency facility, and MEM_*_RETIRED. */
	static const uint8_t codes[] = { 0x0b, 0x04, 0xcd, 0xd0, 0xd1, 0xd2, 0xd3, 0xd4 };
	const uint8_t cache = (uint8_t)attr->config;
	const uint8_t result = (uint8_t)(attr->config >> 16);

	/* Of the generic events, only these are counts of retired loads and stores. */
	if (attr->type == PERF_TYPE_HW_CACHE)
		return result == PERF_COUNT_HW_CACHE_RESULT_ACCESS &&
		       (cache == PERF_COUNT_HW_CACHE_L1D || cache == PERF_COUNT_HW_CACHE_DTLB);
	return attr->type != PERF_TYPE_HARDWARE &&
	       (attr->config == INTEL_MEM_LOADS_AUX ||
	        memchr(codes, (uint8_t)attr->config, sizeof(codes)));
}

int event_selection_check_event(enum sample_kind kind, const struct pmud_event *event,
                                const struct pmud_encoder *encoder, struct pmud_error *error)
{
	const enum cpu_vendor vendor = encoder->cpu.vendor;

	for (const struct pmud_event *part = event; part; part = part->next) {
		const struct pmu *pmu = pmu_set_find(encoder->pmus, part->pmu);

		if (!pmu || !pmu->core)
			continue;
		if (part->fixed_only && (part->attr.config & INTEL_TOPDOWN_FIELD))
			return error_set(error, -EINVAL,
			                 "%.100s is a share of slots, which can only be counted; "
			                 "sample slots instead",
			                 event->name);
		if (kind != SAMPLE_MEMORY || vendor == CPU_VENDOR_NOT_X86 ||
		    (vendor == CPU_VENDOR_INTEL && has_data_address(&part->attr)))
			continue;
		return error_set(
			error, -EINVAL,
			"samples of %.100s have no data address; sample it under [Stacks], "
			"or name %s",
			event->name,
			vendor == CPU_VENDOR_AMD ? "ibs_op"
						 : "an event of retired loads or stores");
	}
	return 0;
}

void event_selection_for_sideband(struct event_selection *recipe, bool with_data)
{
	/*
	 * Not build_id: some kernels then mislabel the mmap records of every other tool, which
	 * would spoil each perf record on the host for as long as pmud runs.
	 */
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.mmap = true,
		.mmap2 = true,
		.mmap_data = with_data,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.cgroup = true,
	};

	*recipe = (struct event_selection){
		.events = { { .name = "processes and their mappings", .spec.attr = attr } },
		.n_events = 1,
	};
	memset(&recipe->events->cpus, 0xff, sizeof(recipe->events->cpus));
}

bool event_selection_uses_hardware(const struct event_selection *recipe)
{
	for (size_t i = 0; i < recipe->n_events; i++) {
		const uint32_t type = recipe->events[i].spec.attr.type;

		if (type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT)
			return true;
	}
	return false;
}

uint64_t event_selection_id(const struct event_selection *recipe)
{
	uint64_t hash = recipe->kind;

	for (size_t i = 0; i < recipe->n_events; i++) {
		const struct perf_event_attr *attr = &recipe->events[i].spec.attr;
		/* For branches the modes follow the filter, and for loads config1 is the latency.
		 */
		const bool modes_count = recipe->kind != SAMPLE_BRANCHES;
		const uint64_t words[] = {
			attr->type,
			attr->config,
			recipe->kind == SAMPLE_MEMORY ? 0 : attr->config1,
			attr->config2,
			modes_count && (attr->exclude_user || recipe->software_filter.user),
			modes_count && (attr->exclude_kernel || recipe->software_filter.kernel),
		};

		for (size_t w = 0; w < ARRAY_SIZE(words); w++)
			hash = hash_add(hash, words[w]);
	}
	return hash;
}

const char *diagnose_sampling(const struct perf_event_attr *attr, int code, const char *sysfs)
{
	switch (-code) {
	case ENOBUFS:
		return "the limit on locked memory leaves no room for a ring buffer; raise "
		       "LimitMEMLOCK= or kernel.perf_event_mlock_kb";
	case ENOENT:
		return "this CPU's PMU has no such event";
	case ENODEV:
		return "the CPU is offline, or lacks a feature that the event needs";
	case EINVAL:
		return "the kernel does not accept this event at this rate";
	case EOPNOTSUPP:
		return "its PMU cannot sample it";
	case ENODATA:
		return "the processor needs mem-loads-aux beside it, and sysfs does not list that";
	default:
		/* The other causes are the same as in counting. */
		return diagnose_open(&(struct pmud_event){ .attr = *attr },
		                     &(struct counter_target){ -1, 0, -1 }, sysfs, code);
	}
}
