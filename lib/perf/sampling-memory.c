/* How [Memory] samples loads and stores: with Intel's PEBS, AMD's IBS, or else page faults. */
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/perf/sampling-ops.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/utsname.h>

enum {
	LATENCY_MAX = 65535,
	/* Intel's manual allows no lower threshold. */
	INTEL_LATENCY_MIN = 3,
	/* The event code and the unit mask. */
	INTEL_EVENT_MASK = 0xffff,
	INTEL_MEM_LOADS = 0x01cd,
	INTEL_MEM_LOADS_AUX = 0x8203,
	/*
	 * The precise_ip that requests zero skid. Level 3 confines an event to counter 0 on recent
	 * cores, so that loads and stores would be multiplexed.
	 */
	PRECISE_NO_SKID = 2,
};

static int parse_key(struct sampling_request *request, const char *text, struct pmud_error *error)
{
	uint64_t latency = 0;
	const int r = sampling_request_parse_number(text, LATENCY_MAX, &latency, error);

	request->min_latency = (uint32_t)latency;
	return r;
}

static void write_key(struct buffer *out, const struct sampling_request *request)
{
	if (request->min_latency > 0)
		json_write_count(out, "minLatency", request->min_latency);
}

static int finish_section(struct sampling_request *request, const struct pmud_encoder *encoder,
                          struct pmud_error *error)
{
	if (request->event && request->min_latency > 0 && !strstr(request->event, "ibs_op"))
		return error_set(error, 1,
		                 "MinLatency= does not change an Event=; give that an ldlat= term");
	return 0;
}

/* Whether an Intel processor records the address of a load or a store with the event. */
static bool has_data_address(const struct perf_event_attr *attr)
{
	/*
	 * The event codes for memory accesses on Nehalem and on Knights Landing, for load latency,
	 * and for MEM_*_RETIRED.
	 */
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

static int check_event(const struct perf_event_attr *attr, const char *name, enum cpu_vendor vendor,
                       struct pmud_error *error)
{
	if (vendor == CPU_VENDOR_NOT_X86 || (vendor == CPU_VENDOR_INTEL && has_data_address(attr)))
		return 0;
	return error_set(
		error, -EINVAL,
		"samples of %.100s have no data address; sample it under [Stacks], "
		"or name %s",
		name, vendor == CPU_VENDOR_AMD ? "ibs_op" : "an event of retired loads or stores");
}

static int add_loads_and_stores(struct probe *probe)
{
	const uint32_t latency = MAX(sampling_request_latency(&probe->request), INTEL_LATENCY_MIN);

	for (size_t i = 0; i < probe->pmus->count; i++) {
		const struct sysfs_pmu *pmu = &probe->pmus->items[i].sysfs;
		int r = 0;

		if (!sysfs_pmu_find_alias(pmu, "mem-loads")) {
			event_selection_note(probe->selection,
			                     "the %s PMU cannot sample loads and stores",
			                     pmu->name);
			continue;
		}
		if (sysfs_pmu_has_term(pmu, "ldlat"))
			r = probe_add_text(probe, "%s/mem-loads,ldlat=%" PRIu32 "/", pmu->name,
			                   latency);
		else
			r = probe_add_text(probe, "%s/mem-loads/", pmu->name);
		if (r < 0)
			return r;

		if (sysfs_pmu_find_alias(pmu, "mem-stores"))
			r = probe_add_text(probe, "%s/mem-stores/", pmu->name);
		if (error_is_shortage(r))
			return r;
		if (r < 0)
			event_selection_note(probe->selection, "%s", probe->error->message);
	}
	return probe->selection->n_events > 0 ? 0 : CANDIDATE_ABSENT;
}

static int add_ibs(struct probe *probe)
{
	_cleanup_(sysfs_pmu_deinit) struct sysfs_pmu pmu = {};
	const int r = sysfs_pmu_init(&pmu, probe->encoder->sysfs, "ibs_op", probe->error);
	struct perf_event_attr attr = { .type = pmu.type };

	if (r < 0)
		return r == -ENOENT ? CANDIDATE_ABSENT : r;
	if (sysfs_pmu_has_term(&pmu, "cnt_ctl"))
		attr.config = IBS_COUNT_OPERATIONS;
	return probe_add_attr(probe, "ibs_op", attr);
}

static int add_page_faults(struct probe *probe)
{
	return probe_add_text(probe, "page-faults");
}

static const struct event_candidate candidates[] = {
	{ "mem-loads,mem-stores", "precise loads and stores", add_loads_and_stores, NULL },
	{ "ibs_op", "the loads and stores among AMD's IBS samples", add_ibs, NULL },
	{ "page-faults", "page-fault addresses", add_page_faults,
	  "this host cannot sample loads and stores, so levels and latencies are unknown" },
	{},
};

/* IBS samples every kind of operation, so pmud picks the loads and stores itself. */
static int filter_ibs(struct probe *probe)
{
	const struct sampling_request *request = &probe->request;
	struct software_filter *filter = &probe->selection->software_filter;
	struct utsname host;

	filter->other_operations = true;
	filter->loads_below = request->wants_all_ibs_loads ? 0 : request->min_latency;

	/*
	 * A kernel before 6.1 accepts the same attr, but marks each sample as neither a load nor a
	 * store.
	 */
	if (uname(&host) < 0 || strverscmp(host.release, "6.1") >= 0)
		return 0;
	if (!request->event)
		return error_set(probe->error, -EOPNOTSUPP,
		                 "IBS gives addresses only from Linux 6.1; if this kernel "
		                 "has that backported, set Event=ibs_op/cnt_ctl=1/");
	event_selection_note(probe->selection,
	                     "before Linux 6.1, IBS gives no loads or stores without a backport");
	return 0;
}

static int set_attr(struct probe *probe, const struct core_pmu *pmu, struct sampling_spec *spec)
{
	struct perf_event_attr *attr = &spec->attr;

	attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	if (attr->type != PERF_TYPE_SOFTWARE)
		attr->sample_type |= PERF_SAMPLE_WEIGHT_STRUCT;
	if (!pmu)
		return probe_is_ibs(probe, attr) ? filter_ibs(probe) : 0;

	/* mem-loads-aux samples nothing. It is added below as a leader, where one is needed. */
	if (attr->config == INTEL_MEM_LOADS_AUX)
		return 1;
	if (attr->precise_ip < PRECISE_NO_SKID)
		attr->precise_ip = PRECISE_NO_SKID;
	if ((attr->config & INTEL_EVENT_MASK) == INTEL_MEM_LOADS &&
	    sysfs_pmu_find_alias(&pmu->sysfs, "mem-loads-aux"))
		spec->leader_config = INTEL_MEM_LOADS_AUX;
	return 0;
}

static const char *describe(const struct event_selection *selection)
{
	const struct perf_event_attr *attr = &selection->events->spec.attr;

	return attr->type == PERF_TYPE_SOFTWARE ? "the addresses of a software event"
	                                        : "data addresses";
}

const struct sampling_ops memory_sampling_ops = {
	.default_frequency = 100,
	.key = "MinLatency",
	.parse_key = parse_key,
	.write_key = write_key,
	.finish_section = finish_section,
	.check_event = check_event,
	.candidates = candidates,
	.expected_events = "mem-loads-aux,mem-loads,mem-stores",
	.set_attr = set_attr,
	.describe = describe,
	.needs_precise = true,
	.config1_is_threshold = true,
};
