#include "lib/sample/evsel.h"

#include "lib/base/array.h"
#include "lib/sample/cursor.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	/* Event and unit mask, and the threshold in config1. */
	INTEL_EVENT_MASK = 0xffff,
	INTEL_LATENCY_MASK = 0xffff,
	/* cnt_ctl: IBS counts dispatched operations, and otherwise cycles. */
	IBS_COUNTS_OPERATIONS = 1 << 19,
	/* perf's HEADER_CPUID. */
	SECTION_CPUID = 9
};

/* The core PMUs of x86, and those of Arm by how their names start. */
static const char *const core_pmus[] = {
	"cpu/", "cpu_core/", "cpu_atom/", "cpu_lowpower/", "armv8_", "armv9_", "apple_",
};

/* mem-loads on big cores, on E-cores and on Nehalem. */
static const uint16_t intel_load_events[] = { 0x01cd, 0x05d0, 0x100b };

struct evsel_name evsel_base_name(const struct evsel *event)
{
	const char *first = strchr(event->name, '/');
	const char *last = strrchr(event->name, '/');

	/* A raw code means something else on each kind of core. */
	if (first != last && !text_after(first, "/event=") && !text_after(first, "/config="))
		for (size_t i = 0; i < ARRAY_SIZE(core_pmus); i++)
			if (text_after(event->name, core_pmus[i]))
				return (struct evsel_name){ first + 1, (size_t)(last - first) - 1 };
	return (struct evsel_name){ event->name, strlen(event->name) };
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

bool evsel_samples_stores(const struct evsel *event)
{
	return strstr(event->name, "mem-stores");
}

static bool is_named_ibs(const struct evsel *event)
{
	return text_after(event->name, "ibs_op");
}

bool evsel_is_ibs(const struct record_source *source, const struct evsel *event)
{
	struct cpu_model cpu;

	/* AMD's driver hands a precise event, such as cycles:p, over to IBS. */
	return is_named_ibs(event) ||
	       (event->attr.precise_ip > 0 && record_source_cpu_model(source, &cpu) &&
	        cpu.vendor == CPU_VENDOR_AMD);
}

static bool counts_cycles(const struct evsel *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (is_named_ibs(event))
		return !(attr->config & IBS_COUNTS_OPERATIONS);
	/* The raw codes of unhalted cycles, on Intel and on AMD. */
	if (attr->type == PERF_TYPE_RAW)
		return attr->config == 0x3c || attr->config == 0x76;
	return (attr->type == PERF_TYPE_HARDWARE &&
	        (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES);
}

bool evsel_counts_accesses(const struct evsel *event, enum memory_operation operation)
{
	const struct perf_event_attr *attr = &event->attr;

	/* Each page fault, and each hit of a watchpoint, is an access of an unknown kind. */
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
		       attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
		       attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ;
	return attr->type == PERF_TYPE_BREAKPOINT ||
	       (operation != MEMORY_OPERATION_UNKNOWN && !counts_cycles(event));
}

uint32_t evsel_min_latency(const struct evsel *event)
{
	const struct perf_event_attr *attr = &event->attr;
	const char *term = strstr(event->name, "ldlat=");

	/* The attr comes first: perf 6.1 programs 31 for an event that it names ldlat=30. */
	for (size_t i = 0; attr->precise_ip > 0 && i < ARRAY_SIZE(intel_load_events); i++)
		if ((attr->config & INTEL_EVENT_MASK) == intel_load_events[i] && attr->config1 != 0)
			return attr->config1 & INTEL_LATENCY_MASK;
	return term ? strtoul(term + strlen("ldlat="), NULL, 0) & INTEL_LATENCY_MASK : 0;
}

struct memory_access evsel_classify_access(const struct evsel *event, uint64_t data_src)
{
	struct memory_access access = data_src_classify(data_src);

	/* Many kernels describe the stores of Intel's E-cores from their table of loads. */
	if (access.operation == MEMORY_LOAD && evsel_samples_stores(event))
		access.operation = MEMORY_STORE;
	return access;
}

/* perf writes "AuthenticAMD,25,17,1", with every number in decimal. */
static bool parse_cpuid(const struct feature_section *section, struct cpu_model *ret)
{
	struct cursor content = { .at = section->data, .left = section->size };
	const uint32_t size = cursor_u32(&content);
	const char *text = cursor_string(&content, size);
	const char *comma = text ? strchr(text, ',') : NULL;
	char name[sizeof(ret->full_name)];
	char *end = NULL;

	if (!comma)
		return false;

	const unsigned long family = strtoul(comma + 1, &end, 10);

	if (*end != ',')
		return false;
	snprintf(name, sizeof(name), "%.*s-%lu-%lX", (int)(comma - text), text, family,
	         strtoul(end + 1, NULL, 10));
	return cpu_model_parse(name, ret, NULL) == 0;
}

bool record_source_cpu_model(const struct record_source *source, struct cpu_model *ret)
{
	const struct feature_section *cpuid = &source->sections[SECTION_CPUID];

	/* The daemon, and so the files that it exports, name the processor as its tables do. */
	return ((cpuid->data && parse_cpuid(cpuid, ret)) ||
	        (source->cpu && cpu_model_parse(source->cpu, ret, NULL) == 0)) &&
	       ret->vendor != CPU_VENDOR_NOT_X86;
}
