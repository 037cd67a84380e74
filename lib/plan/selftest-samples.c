/* The tests of sampling, which take the events and the decoder that the daemon does. */
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/codec/data-src.h"
#include "lib/perf/counter.h"
#include "lib/perf/event-select.h"
#include "lib/plan/group-probe.h"
#include "lib/plan/selftest.h"
#include "lib/plan/workloads.h"
#include "lib/sample/record.h"

#include <sched.h>

enum {
	RING_SIZE = 128 * 1024,
	FREQUENCY = 1000,
	SAMPLES_WANTED = 100,
	SAMPLES_MIN = 10,
	/* Of the workload's code, in bytes. */
	FUNCTION_SIZE_MAX = 256,
	LOOP_SIZE_MAX = 16,
	/* As many as any of AMD's cores has. */
	AMD_COUNTERS_MAX = 6,
};

/* Of CPU time, so that a busy host gets as many samples as an idle one. */
#define PATIENCE_NS (2 * NS_PER_S)

struct run {
	const struct event_selection *recipe;
	struct workload_memory memory;
	struct sampling_event taps[SELECTED_EVENTS_MAX];
	/* Samples, or branches, and those of them that are where the work was. */
	uint64_t seen;
	uint64_t right;
	int failure;
	/* The events are on a whole CPU, since their PMU cannot follow a thread. */
	bool on_cpu;
	/* Something else has pinned the hardware that the events need. */
	bool starved;
	/* See take_other_counters(). */
	bool needs_pmu_alone;
};

static void judge_access(struct run *run, const struct record *record)
{
	const struct memory_access access = data_src_classify(record->sample.data_src);
	const bool hardware = event_selection_uses_hardware(run->recipe);

	/* The stores are mostly the kernel's, clearing the pages. */
	if (hardware && access.operation != MEMORY_LOAD)
		return;
	run->seen++;
	run->right += record->sample.address - (uintptr_t)run->memory.start < run->memory.size &&
	              (!hardware || access.level != MEMORY_LEVEL_UNKNOWN);
}

static void judge_branches(struct run *run, const struct record *record)
{
	for (size_t i = 0; i < record->sample.n_branches; i++) {
		const struct branch branch = record_branch(record, i);

		/* A system call or an interrupt leaves entries with one end in the kernel. */
		if ((int64_t)branch.from < 0 || (int64_t)branch.to < 0)
			continue;
		run->seen++;
		run->right += branch.from - (uintptr_t)workload_loop < FUNCTION_SIZE_MAX &&
		              branch.from - branch.to < LOOP_SIZE_MAX;
	}
}

static void drain(struct run *run, size_t index)
{
	const struct evsel event = { .attr = run->recipe->events[index].spec.attr };
	struct ring *ring = &run->taps[index].ring;

	ring_begin(ring);
	for (const struct perf_event_header *header = NULL; (header = ring_peek(ring));
	     ring_advance(ring, header)) {
		struct record record;

		if (header->type != PERF_RECORD_SAMPLE ||
		    (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER ||
		    record_decode(&event, header, header->size, &record, NULL) < 0 ||
		    record.pid != (uint32_t)getpid())
			continue;
		(run->recipe->kind == SAMPLE_MEMORY ? judge_access : judge_branches)(run, &record);
	}
	ring_end(ring);
}

/*
 * A CPU has one filter for its branch records, one least latency and one IBS unit. Pinned, the
 * events come before the daemon's samplers, behind which a thread's own would never run.
 */
static void open_taps(struct run *run, int cpu)
{
	const struct event_selection *recipe = run->recipe;
	const struct sampling_target target = run->on_cpu ? (struct sampling_target){ -1, cpu }
	                                                  : (struct sampling_target){ 0, -1 };
	size_t n_open = 0;

	for (size_t i = 0; i < recipe->n_events; i++) {
		struct sampling_spec event = recipe->events[i].spec;

		run->taps[i] = (struct sampling_event)SAMPLING_EVENT_EMPTY;
		if (run->failure < 0 || !bitmap_has(&recipe->events[i].cpus, (uint32_t)cpu))
			continue;
		event.attr.pinned = true;
		run->failure = sampling_event_init(&run->taps[i], &event, target, RING_SIZE);
		n_open++;
	}
	if (n_open == 0)
		run->failure = -ENODEV;
}

/*
 * AMD's driver has one branch filter for a CPU, and takes it from the event that it has scheduled
 * last. That would be the daemon's sampler. So while this thread runs, it pins events on all the
 * other counters, which leaves none for that sampler. Those that find no counter do no harm.
 */
static void take_other_counters(const struct run *run, int fds[static AMD_COUNTERS_MAX])
{
	const struct perf_event_attr cycles = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.pinned = true,
		.exclude_kernel = true,
		.exclude_guest = run->recipe->events[0].spec.attr.exclude_guest,
	};

	for (size_t i = 0; i < AMD_COUNTERS_MAX; i++) {
		fds[i] = run->needs_pmu_alone ? counter_open_own(&cycles, -1) : -1;
		if (fds[i] >= 0)
			counter_enable(fds[i]);
	}
}

static bool is_starved(const struct sampling_event *tap)
{
	struct sampling_totals totals;

	return tap->fd >= 0 && (sampling_event_read(tap, &totals) < 0 || totals.running_ns == 0);
}

static void sample_on(struct run *run, int cpu)
{
	const struct event_selection *recipe = run->recipe;
	const uint64_t deadline_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) + PATIENCE_NS;
	int others[AMD_COUNTERS_MAX];

	open_taps(run, cpu);
	take_other_counters(run, others);
	while (run->failure >= 0 && run->seen < SAMPLES_WANTED &&
	       clock_now_ns(CLOCK_THREAD_CPUTIME_ID) < deadline_ns) {
		if (recipe->kind == SAMPLE_MEMORY)
			workload_memory_walk(&run->memory);
		else
			workload_loop();
		for (size_t i = 0; i < recipe->n_events; i++)
			if (run->taps[i].fd >= 0)
				drain(run, i);
	}
	for (size_t i = 0; i < recipe->n_events; i++) {
		run->starved |= run->seen < SAMPLES_MIN && is_starved(&run->taps[i]);
		sampling_event_deinit(&run->taps[i]);
	}
	for (size_t i = 0; i < AMD_COUNTERS_MAX; i++)
		closep(&others[i]);
}

/* Stays on one CPU meanwhile. */
static void sample_work(void *userdata)
{
	struct run *run = userdata;
	const int cpu = sched_getcpu();
	struct bitmap allowed;
	struct bitmap only = {};

	bitmap_set(&only, (uint32_t)MAX(cpu, 0));
	if (cpu < 0 || sched_getaffinity(0, sizeof(allowed), (cpu_set_t *)&allowed) < 0 ||
	    sched_setaffinity(0, sizeof(only), (const cpu_set_t *)&only) < 0) {
		run->failure = error_errno();
		return;
	}
	sample_on(run, cpu);
	sched_setaffinity(0, sizeof(allowed), (const cpu_set_t *)&allowed);
}

static void run_test(const struct pmud_encoder *encoder, const struct pmu *pmu,
                     const struct event_selection *recipe, bool on_cpu,
                     struct selftest_result *result)
{
	struct run run = { .recipe = recipe,
		           .on_cpu = on_cpu,
		           .needs_pmu_alone = recipe->kind == SAMPLE_BRANCHES &&
		                              encoder->cpu.vendor == CPU_VENDOR_AMD };

	if (recipe->kind == SAMPLE_MEMORY)
		run.failure = workload_memory_init(&run.memory);
	if (run.failure >= 0 && !trial_on_cpus_of(encoder->pmus, pmu, sample_work, &run))
		run.failure = -ENODEV;
	workload_memory_deinit(&run.memory);
	if (run.failure < 0) {
		error_format(&result->note, "it cannot be run on these CPUs: %s",
		             strerror(-run.failure));
		return;
	}
	if (run.starved) {
		error_format(&result->note, "pinned events hold the hardware that it needs");
		return;
	}

	result->measured = run.right;
	result->most = MAX(run.seen, SAMPLES_MIN);
	result->least = result->most * 4 / 5;
	result->verdict = run.right >= result->least ? SELFTEST_PASSED : SELFTEST_FAILED;
	error_format(&result->note, "%s, by %s",
	             recipe->kind == SAMPLE_MEMORY
	                     ? "samples that lie in the buffer that was walked"
	                     : "branches that are the loop's",
	             recipe->description);
}

/* Before Linux 6.2, IBS opens only on whole CPUs, which is how the daemon opens everything. */
static bool choose_for_cpu(struct event_selection *recipe, const struct pmud_encoder *encoder,
                           const struct sampling_request *request)
{
	struct pmud_error ignored;
	struct event_selection better;

	if (event_selection_choose(&better, encoder, request, -1, &ignored) < 0 ||
	    !event_selection_uses_hardware(&better))
		return false;
	*recipe = better;
	return true;
}

static int test_kind(const struct pmud_encoder *encoder, enum sample_kind kind, const char *name,
                     struct selftest_results *results)
{
	_cleanup_free_ struct event_selection *recipe = calloc(1, sizeof(*recipe));
	struct sampling_request request = sampling_request_default(kind);
	const struct pmu_set *pmus = encoder->pmus;
	struct pmud_error cause = {};

	request.frequency = FREQUENCY;
	request.period = 0;
	if (kind == SAMPLE_BRANCHES)
		request.branch_filter = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;

	int r = recipe ? event_selection_choose(recipe, encoder, &request, 0, &cause) : -ENOMEM;

	if (r >= 0 && kind == SAMPLE_BRANCHES && !workload_loops_exist())
		r = error_set(&cause, -ENOSYS, "there is no known loop for this architecture");
	if (r == -ENOMEM)
		return r;

	const bool on_cpu = r >= 0 && !event_selection_uses_hardware(recipe) &&
	                    choose_for_cpu(recipe, encoder, &request);
	const bool software = r >= 0 && !event_selection_uses_hardware(recipe);

	for (size_t i = 0; i < (software ? 1 : pmus->n_cores); i++) {
		struct selftest_result *result = ARRAY_APPEND(results->items, results->count);

		if (!result)
			return -ENOMEM;
		*result = (struct selftest_result){ .name = name,
			                            .pmu = software ? "software"
			                                            : pmus->items[i].name,
			                            .note = cause };
		if (r >= 0)
			run_test(encoder, &pmus->items[i], recipe, on_cpu, result);
	}
	return 0;
}

int selftest_sample(const struct pmud_encoder *encoder, struct selftest_results *results)
{
	const int r = test_kind(encoder, SAMPLE_MEMORY, "memory-samples", results);

	return r < 0 ? r : test_kind(encoder, SAMPLE_BRANCHES, "branch-samples", results);
}
