#include "lib/sample/evsel.h"

#include "lib/base/array.h"
#include "lib/sample/record-source.h"
#include "lib/sample/wait-kind.h"

#include <stdlib.h>

enum {
	/* The event select and unit mask in config, and the latency threshold in config1. */
	INTEL_EVENT_MASK = 0xffff,
	INTEL_LATENCY_MASK = 0xffff,
	/* cnt_ctl: if it is set IBS counts dispatched operations, and otherwise cycles. */
	IBS_COUNTS_OPERATIONS = 1 << 19
};

/* The core PMUs of x86, and the prefixes of Arm's. */
static const char *const core_pmus[] = {
	"cpu/", "cpu_core/", "cpu_atom/", "cpu_lowpower/", "armv8_", "armv9_", "apple_",
};

/* mem-loads on big cores, on E-cores and on Nehalem. */
static const uint16_t intel_load_events[] = { 0x01cd, 0x05d0, 0x100b };

struct evsel_name evsel_base_name(const struct evsel *evsel)
{
	const char *first = strchr(evsel->name, '/');
	const char *last = strrchr(evsel->name, '/');

	/* A raw code means something else on each type of core, so it keeps its PMU. */
	if (first != last && !text_after(first, "/event=") && !text_after(first, "/config="))
		for (size_t i = 0; i < ARRAY_SIZE(core_pmus); i++)
			if (text_after(evsel->name, core_pmus[i]))
				return (struct evsel_name){ first + 1, (size_t)(last - first) - 1 };
	return (struct evsel_name){ evsel->name, strlen(evsel->name) };
}

bool evsel_counts_same(const struct evsel *a, const struct evsel *b)
{
	const struct evsel_name first = evsel_base_name(a);
	const struct evsel_name second = evsel_base_name(b);

	return first.length == second.length &&
	       memcmp(first.text, second.text, first.length) == 0 &&
	       a->attr.exclude_user == b->attr.exclude_user &&
	       a->attr.exclude_kernel == b->attr.exclude_kernel;
}

bool evsel_is_offcpu(const struct evsel *evsel)
{
	return evsel->attr.type == PERF_TYPE_SOFTWARE &&
	       evsel->attr.config == PERF_COUNT_SW_BPF_OUTPUT && evsel->name &&
	       text_after(evsel->name, OFFCPU_EVENT_NAME);
}

bool evsel_samples_stores(const struct evsel *evsel)
{
	return strstr(evsel->name, "mem-stores");
}

static bool is_named_ibs(const struct evsel *evsel)
{
	return text_after(evsel->name, "ibs_op");
}

bool evsel_is_ibs(const struct record_source *source, const struct evsel *evsel)
{
	struct cpu_model cpu;

	/* AMD's driver hands a precise event, such as cycles:p, over to IBS. */
	return is_named_ibs(evsel) ||
	       (evsel->attr.precise_ip > 0 && record_source_cpu_model(source, &cpu) &&
	        cpu.vendor == CPU_VENDOR_AMD);
}

static bool counts_cycles(const struct evsel *evsel)
{
	const struct perf_event_attr *attr = &evsel->attr;

	if (is_named_ibs(evsel))
		return !(attr->config & IBS_COUNTS_OPERATIONS);
	/* The raw codes of unhalted cycles, on Intel and on AMD. */
	if (attr->type == PERF_TYPE_RAW)
		return attr->config == 0x3c || attr->config == 0x76;
	return (attr->type == PERF_TYPE_HARDWARE &&
	        (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES);
}

bool evsel_counts_accesses(const struct evsel *evsel, enum memory_operation operation)
{
	const struct perf_event_attr *attr = &evsel->attr;

	/* Each page fault, and each hit of a watchpoint, is an access of an unknown kind. */
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
		       attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
		       attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ;
	return attr->type == PERF_TYPE_BREAKPOINT ||
	       (operation != MEMORY_OPERATION_UNKNOWN && !counts_cycles(evsel));
}

uint32_t evsel_min_latency(const struct evsel *evsel)
{
	const struct perf_event_attr *attr = &evsel->attr;
	const char *term = strstr(evsel->name, "ldlat=");

	/*
	 * The attr takes precedence over the name: perf 6.1 programs 31 for an event that it names
	 * ldlat=30.
	 */
	for (size_t i = 0; attr->precise_ip > 0 && i < ARRAY_SIZE(intel_load_events); i++)
		if ((attr->config & INTEL_EVENT_MASK) == intel_load_events[i] && attr->config1 != 0)
			return attr->config1 & INTEL_LATENCY_MASK;
	return term ? strtoul(term + strlen("ldlat="), NULL, 0) & INTEL_LATENCY_MASK : 0;
}

struct memory_access evsel_classify_access(const struct evsel *evsel, uint64_t data_src)
{
	struct memory_access access = data_src_classify(data_src);

	/* Many kernels decode the stores of Intel's E-cores with their table for loads. */
	if (access.operation == MEMORY_LOAD && evsel_samples_stores(evsel))
		access.operation = MEMORY_STORE;
	return access;
}
