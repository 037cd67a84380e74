#include "lib/event/generic.h"

#include "lib/base/error.h"
#include "lib/event/wait.h"

enum {
	SPELLINGS_MAX = 5
};

/* The first spelling is the one to suggest. */
struct generic_word {
	uint64_t code;
	const char *spellings[SPELLINGS_MAX];
	const char *description;
};

static const struct generic_word hardware[] = {
	{ PERF_COUNT_HW_CPU_CYCLES,
	  { "cycles", "cpu-cycles" },
	  "Cycles in which the core was not halted" },
	{ PERF_COUNT_HW_INSTRUCTIONS, { "instructions" }, "Instructions retired" },
	{ PERF_COUNT_HW_CACHE_REFERENCES,
	  { "cache-references" },
	  "Cache accesses: the last level on Intel, L2 on AMD, L1 data on Arm" },
	{ PERF_COUNT_HW_CACHE_MISSES,
	  { "cache-misses" },
	  "Cache misses: the last level on Intel, L2 on AMD, L1 data on Arm" },
	{ PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
	  { "branches", "branch-instructions" },
	  "Branches retired" },
	{ PERF_COUNT_HW_BRANCH_MISSES, { "branch-misses" }, "Branches mispredicted" },
	{ PERF_COUNT_HW_BUS_CYCLES, { "bus-cycles" }, "Cycles of the bus clock" },
	{ PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
	  { "stalled-cycles-frontend", "idle-cycles-frontend" },
	  "Cycles stalled for want of decoded instructions" },
	{ PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
	  { "stalled-cycles-backend", "idle-cycles-backend" },
	  "Cycles stalled for want of execution resources or data" },
	{ PERF_COUNT_HW_REF_CPU_CYCLES,
	  { "ref-cycles" },
	  "Unhalted cycles at the nominal frequency" },
	{},
};

static const struct generic_word software[] = {
	{ PERF_COUNT_SW_CPU_CLOCK, { "cpu-clock" }, "CPU time" },
	{ PERF_COUNT_SW_TASK_CLOCK, { "task-clock" }, "CPU time of tasks" },
	{ PERF_COUNT_SW_PAGE_FAULTS, { "page-faults", "faults" }, "Page faults" },
	{ PERF_COUNT_SW_CONTEXT_SWITCHES, { "context-switches", "cs" }, "Context switches" },
	{ PERF_COUNT_SW_CPU_MIGRATIONS,
	  { "cpu-migrations", "migrations" },
	  "Moves of a task to another CPU" },
	{ PERF_COUNT_SW_PAGE_FAULTS_MIN, { "minor-faults" }, "Page faults that needed no I/O" },
	{ PERF_COUNT_SW_PAGE_FAULTS_MAJ, { "major-faults" }, "Page faults that needed I/O" },
	{ PERF_COUNT_SW_ALIGNMENT_FAULTS,
	  { "alignment-faults" },
	  "Unaligned accesses that the kernel fixed up" },
	{ PERF_COUNT_SW_EMULATION_FAULTS,
	  { "emulation-faults" },
	  "Instructions that the kernel emulated" },
	{ PERF_COUNT_SW_DUMMY, { "dummy" }, "Nothing" },
	{ PERF_COUNT_SW_BPF_OUTPUT,
	  { "bpf-output" },
	  "A channel for BPF programs, which counts nothing" },
	{ PERF_COUNT_SW_CGROUP_SWITCHES,
	  { "cgroup-switches" },
	  "Context switches to a task of another cgroup" },
	{},
};

static const struct generic_word waits[] = {
	{ WAIT_EVENT_RUN_DELAY,
	  { "run-delay" },
	  "Time that tasks were runnable, but waiting for a CPU" },
	{ WAIT_EVENT_THROTTLED_TIME,
	  { "throttled-time" },
	  "Time for which a CPU quota was used up, summed over CPUs" },
	{ WAIT_EVENT_CPU_STALL, { "cpu-stall" }, "Time in which some task waited for a CPU" },
	{ WAIT_EVENT_MEMORY_STALL,
	  { "memory-stall" },
	  "Time in which some task waited for memory" },
	{ WAIT_EVENT_IO_STALL, { "io-stall" }, "Time in which some task waited for I/O" },
	{},
};

static const struct generic_word caches[] = {
	{ PERF_COUNT_HW_CACHE_L1D, { "L1-dcache", "l1-d", "l1d", "L1-data" }, "the L1 data cache" },
	{ PERF_COUNT_HW_CACHE_L1I,
	  { "L1-icache", "l1-i", "l1i", "L1-instruction" },
	  "the L1 instruction cache" },
	{ PERF_COUNT_HW_CACHE_LL, { "LLC", "L2" }, "the last-level cache" },
	{ PERF_COUNT_HW_CACHE_DTLB, { "dTLB", "d-tlb", "Data-TLB" }, "the data TLB" },
	{ PERF_COUNT_HW_CACHE_ITLB, { "iTLB", "i-tlb", "Instruction-TLB" }, "the instruction TLB" },
	{ PERF_COUNT_HW_CACHE_BPU, { "branch", "bpu", "btb", "bpc" }, "the branch predictor" },
	{ PERF_COUNT_HW_CACHE_NODE, { "node" }, "the local node's memory" },
	{},
};

/* Singular, then plural: it is LLC-loads, but LLC-load-misses. */
static const struct generic_word operations[] = {
	{ PERF_COUNT_HW_CACHE_OP_READ, { "load", "loads", "read" }, "Reads" },
	{ PERF_COUNT_HW_CACHE_OP_WRITE, { "store", "stores", "write" }, "Writes" },
	{ PERF_COUNT_HW_CACHE_OP_PREFETCH,
	  { "prefetch", "prefetches", "speculative-read", "speculative-load" },
	  "Prefetches" },
	{},
};

static const struct generic_word results[] = {
	{ PERF_COUNT_HW_CACHE_RESULT_ACCESS, { "refs", "Reference", "ops", "access" }, NULL },
	{ PERF_COUNT_HW_CACHE_RESULT_MISS, { "misses", "miss" }, NULL },
	{},
};

/*
 * Consumes one of the words from the start of *text, if the text ends after it, or continues with a
 * dash and more text.
 */
static bool accept_word(const struct generic_word *words, const char **text, uint64_t *ret)
{
	for (const struct generic_word *word = words; word->spellings[0]; word++) {
		for (size_t i = 0; i < SPELLINGS_MAX && word->spellings[i]; i++) {
			const char *rest = text_after_fold(*text, word->spellings[i]);

			if (!rest || (rest[0] != '\0' && (rest[0] != '-' || rest[1] == '\0')))
				continue;
			*text = rest + (*rest == '-');
			*ret = word->code;
			return true;
		}
	}
	return false;
}

static bool is_word(const struct generic_word *words, const char *text, uint64_t *ret)
{
	return accept_word(words, &text, ret) && *text == '\0';
}

/* Nothing stores to a cache of instructions, and perf has no name for such an event. */
static bool cache_has_operation(uint64_t cache, uint64_t operation)
{
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

static bool is_cache_event(const char *text, uint64_t *ret)
{
	uint64_t operation = PERF_COUNT_HW_CACHE_OP_READ;
	uint64_t result = PERF_COUNT_HW_CACHE_RESULT_ACCESS;
	uint64_t cache = 0;

	if (!accept_word(caches, &text, &cache))
		return false;
	if (accept_word(operations, &text, &operation))
		accept_word(results, &text, &result);
	else if (accept_word(results, &text, &result))
		accept_word(operations, &text, &operation);
	*ret = cache | operation << 8 | result << 16;
	return *text == '\0' && cache_has_operation(cache, operation);
}

bool generic_is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
	                                            attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool generic_encode(const char *name, struct pmud_event *event)
{
	uint64_t config = 0;

	if (is_word(hardware, name, &config))
		event_set_pmu(event, "cpu", PERF_TYPE_HARDWARE);
	else if (is_word(software, name, &config))
		event_set_pmu(event, "software", PERF_TYPE_SOFTWARE);
	else if (is_word(waits, name, &config))
		event_set_pmu(event, "wait", EVENT_TYPE_WAIT);
	else if (is_cache_event(name, &config))
		event_set_pmu(event, "cpu", PERF_TYPE_HW_CACHE);
	else
		return false;

	event->attr.config = config;
	event->source = EVENT_SOURCE_GENERIC;
	if (generic_is_clock(&event->attr) || event_is_wait(event))
		snprintf(event->unit, sizeof(event->unit), "ns");
	return true;
}

static void list_words(const struct generic_word *words, const char *pmu,
                       struct catalog_visitor *visitor)
{
	for (const struct generic_word *word = words; word->spellings[0]; word++)
		for (size_t i = 0; i < SPELLINGS_MAX && word->spellings[i]; i++)
			catalog_visit(visitor, word->spellings[i], pmu, EVENT_SOURCE_GENERIC,
			              word->description);
}

void generic_list(struct catalog_visitor *visitor)
{
	list_words(hardware, "cpu", visitor);
	list_words(software, "software", visitor);
	list_words(waits, "wait", visitor);

	for (const struct generic_word *cache = caches; cache->spellings[0]; cache++) {
		for (const struct generic_word *op = operations; op->spellings[0]; op++) {
			char name[64];
			char description[96];

			if (!cache_has_operation(cache->code, op->code))
				continue;
			snprintf(name, sizeof(name), "%s-%s", cache->spellings[0],
			         op->spellings[1]);
			snprintf(description, sizeof(description), "%s in %s", op->description,
			         cache->description);
			catalog_visit(visitor, name, "cpu", EVENT_SOURCE_GENERIC, description);
			snprintf(name, sizeof(name), "%s-%s-misses", cache->spellings[0],
			         op->spellings[0]);
			snprintf(description, sizeof(description), "%s that miss %s",
			         op->description, cache->description);
			catalog_visit(visitor, name, "cpu", EVENT_SOURCE_GENERIC, description);
		}
	}
}

struct reverse_search {
	uint32_t type;
	uint64_t config;
	char *name;
};

static int keep_if_same(void *userdata, const struct catalog_entry *entry)
{
	struct reverse_search *search = userdata;
	struct pmud_event event = {};

	if (!search->name && generic_encode(entry->name, &event) &&
	    event.attr.type == search->type && event.attr.config == search->config)
		search->name = strdup(entry->name);
	return 0;
}

char *generic_name_of(uint32_t type, uint64_t config)
{
	struct reverse_search search = { .type = type, .config = config };

	generic_list(&(struct catalog_visitor){ .visit = keep_if_same, .userdata = &search });
	return search.name;
}

static const char *privilege_warning(const struct perf_event_attr *attr, bool names_hypervisor)
{
	if (generic_is_clock(attr) && (attr->exclude_user || attr->exclude_kernel))
		return "the kernel counts this clock in user and kernel mode alike, "
		       "whatever the modifiers say";
	if (attr->type == PERF_TYPE_SOFTWARE && attr->exclude_kernel &&
	    (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
	     attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
	     attr->config == PERF_COUNT_SW_CGROUP_SWITCHES))
		return "this happens only in kernel mode, so it will always read 0";
	if (attr->exclude_user && attr->exclude_kernel)
		return "the kernel counts no software event in the hypervisor, so it will always "
		       "read 0";
	if (names_hypervisor)
		return "the kernel counts no software event in the hypervisor, so h has no effect";
	return NULL;
}

int generic_check_modes(struct pmud_event *event, const struct modifiers *modifiers,
                        struct pmud_error *error)
{
	const struct perf_event_attr *attr = &event->attr;

	if (event_is_wait(event) &&
	    (attr->exclude_user || attr->exclude_kernel || attr->exclude_host))
		return error_set(error, -EINVAL,
		                 "a task that waits is in no mode, so this would be all of its "
		                 "time; leave out the modifiers");
	if (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT)
		return 0;
	if (attr->exclude_host)
		return error_set(error, -EINVAL,
		                 "the kernel cannot tell guests from the host in a software event, "
		                 "so this would be the host's count; leave out G");
	if (generic_is_clock(attr) && attr->exclude_user && attr->exclude_kernel)
		return error_set(error, -EINVAL,
		                 "the kernel has no such clock for the hypervisor, so this would "
		                 "be user and kernel time; leave out h");

	const char *warning = privilege_warning(attr, modifiers->hypervisor);
	int r = warning ? event_warn(event, "%s", warning) : 0;

	if (r >= 0 && attr->exclude_guest)
		r = event_warn(event, "the kernel cannot tell guests from the host in a software "
		                      "event, so H has no effect");
	if (r >= 0 && attr->exclude_idle)
		r = event_warn(
			event,
			"the kernel counts a software event while idle too, so I has no effect");
	if (r < 0)
		return error_oom(error);
	return 0;
}

void generic_check_clock(struct pmud_event *event, const struct modifiers *own)
{
	if (generic_is_clock(&event->attr) &&
	    (own->user != own->kernel || (own->host && !own->guest)))
		event->implausible =
			"the kernel counts all of this clock's time, whatever the modifiers say; "
			"take them away";
}
