/*
 * The self-test of sampling. It selects events and decodes records with the same code as the
 * daemon.
 */
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/codec/data-src.h"
#include "lib/perf/counter.h"
#include "lib/perf/event-selection.h"
#include "lib/plan/affinity.h"
#include "lib/sample/record.h"
#include "lib/selftest/selftest.h"
#include "lib/selftest/workloads.h"

#include <sched.h>

enum {
	RING_SIZE = 128 * 1024,
	FREQUENCY = 1000,
	SAMPLES_WANTED = 100,
	SAMPLES_MIN = 10,
	/* Upper bounds, in bytes, on the size of count_test_loop() and of the loop inside it. */
	FUNCTION_SIZE_MAX = 256,
	LOOP_SIZE_MAX = 16,
	/* The most general counters that any AMD core has. */
	AMD_COUNTERS_MAX = 6,
};

/* In CPU time, so that a busy host gets as many samples as an idle one. */
#define TIMEOUT_NS (2 * NS_PER_S)

struct sampling_test {
	const struct event_selection *selection;
	struct workload_memory memory;
	struct sampling_event events[SELECTED_EVENTS_MAX];
	/* The samples or branches that were looked at, and those that match the workload. */
	uint64_t seen;
	uint64_t matching;
	int failure;
	/* The events are on a whole CPU, since their PMU cannot follow a thread. */
	bool on_cpu;
	/* Something else has pinned the hardware that the events need. */
	bool starved;
	/* See take_other_counters(). */
	bool needs_pmu_alone;
};

static void check_access(struct sampling_test *test, const struct record *record)
{
	const struct memory_access access = data_src_classify(record->sample.data_src);
	const bool hardware = event_selection_uses_hardware(test->selection);

	/* The stores are mostly the kernel's, clearing the pages. */
	if (hardware && access.operation != MEMORY_LOAD)
		return;
	test->seen++;
	test->matching +=
		record->sample.address - (uintptr_t)test->memory.start < test->memory.size &&
		(!hardware || access.level != MEMORY_LEVEL_UNKNOWN);
}

static void check_branches(struct sampling_test *test, const struct record *record)
{
	for (size_t i = 0; i < record->sample.n_branches; i++) {
		const struct branch branch = record_branch(record, i);

		/* A system call or an interrupt leaves entries with one end in the kernel. */
		if ((int64_t)branch.from < 0 || (int64_t)branch.to < 0)
			continue;
		test->seen++;
		test->matching += branch.from - (uintptr_t)count_test_loop < FUNCTION_SIZE_MAX &&
		                  branch.from - branch.to < LOOP_SIZE_MAX;
	}
}

static void drain(struct sampling_test *test, size_t index)
{
	const struct evsel event = { .attr = test->selection->events[index].spec.attr };
	struct ring *ring = &test->events[index].ring;

	ring_begin(ring);
	for (const struct perf_event_header *header = NULL; (header = ring_peek(ring));
	     ring_advance(ring, header)) {
		struct record record;

		if (header->type != PERF_RECORD_SAMPLE ||
		    (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER ||
		    record_decode(&event, header, header->size, &record, NULL) < 0 ||
		    record.pid != (uint32_t)getpid())
			continue;
		if (test->selection->kind == SAMPLE_MEMORY)
			check_access(test, &record);
		else
			check_branches(test, &record);
	}
	ring_end(ring);
}

/*
 * Opens the events as pinned. A CPU has only one branch filter, one latency threshold and one IBS
 * unit, so a thread's unpinned event would never run while the daemon is sampling.
 */
static void open_events(struct sampling_test *test, int cpu)
{
	const struct event_selection *selection = test->selection;
	const struct sampling_target target = { test->on_cpu ? -1 : 0, test->on_cpu ? cpu : -1 };
	size_t n_open = 0;

	for (size_t i = 0; i < selection->n_events; i++) {
		struct sampling_spec event = selection->events[i].spec;

		test->events[i] = (struct sampling_event)SAMPLING_EVENT_EMPTY;
		if (test->failure < 0 || !bitmap_has(&selection->events[i].cpus, (uint32_t)cpu))
			continue;
		event.attr.pinned = true;
		test->failure = sampling_event_init(&test->events[i], &event, target, RING_SIZE);
		n_open++;
	}
	if (n_open == 0)
		test->failure = -ENODEV;
}

/*
 * AMD's driver has one branch filter for each CPU, and takes it from the event that it scheduled
 * last, which would be the daemon's sampling event. So the test pins events of this thread on all
 * the other counters, which leaves none for the daemon's event while the thread runs. A pinned
 * event that gets no counter does no harm.
 */
static void take_other_counters(const struct sampling_test *test, int fds[static AMD_COUNTERS_MAX])
{
	const struct perf_event_attr cycles = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.pinned = true,
		.exclude_kernel = true,
		.exclude_guest = test->selection->events[0].spec.attr.exclude_guest,
	};

	for (size_t i = 0; i < AMD_COUNTERS_MAX; i++) {
		fds[i] = test->needs_pmu_alone ? counter_open_own(&cycles, -1) : -1;
		if (fds[i] >= 0)
			counter_enable(fds[i]);
	}
}

static bool is_starved(const struct sampling_event *event)
{
	struct sampling_totals totals;

	return event->fd >= 0 &&
	       (sampling_event_read(event, &totals) < 0 || totals.running_ns == 0);
}

static void sample_on(struct sampling_test *test, int cpu)
{
	const struct event_selection *selection = test->selection;
	const uint64_t deadline_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) + TIMEOUT_NS;
	int others[AMD_COUNTERS_MAX];

	open_events(test, cpu);
	take_other_counters(test, others);
	while (test->failure >= 0 && test->seen < SAMPLES_WANTED &&
	       clock_now_ns(CLOCK_THREAD_CPUTIME_ID) < deadline_ns) {
		if (selection->kind == SAMPLE_MEMORY)
			workload_memory_walk(&test->memory);
		else
			count_test_loop();
		for (size_t i = 0; i < selection->n_events; i++)
			if (test->events[i].fd >= 0)
				drain(test, i);
	}
	for (size_t i = 0; i < selection->n_events; i++) {
		test->starved |= test->seen < SAMPLES_MIN && is_starved(&test->events[i]);
		sampling_event_deinit(&test->events[i]);
	}
	for (size_t i = 0; i < AMD_COUNTERS_MAX; i++)
		closep(&others[i]);
}

static void run_test(const struct pmud_encoder *encoder, const struct pmu *pmu,
                     const struct event_selection *selection, bool on_cpu,
                     struct selftest_result *result)
{
	_cleanup_(affinity_restore) struct affinity on_pmu = {};
	_cleanup_(affinity_restore) struct affinity on_one_cpu = {};
	struct bitmap only = {};
	struct sampling_test test = { .selection = selection,
		                      .on_cpu = on_cpu,
		                      .needs_pmu_alone = selection->kind == SAMPLE_BRANCHES &&
		                                         encoder->cpu.vendor == CPU_VENDOR_AMD };

	if (selection->kind == SAMPLE_MEMORY)
		test.failure = workload_memory_init(&test.memory);
	if (test.failure >= 0 && affinity_set_pmu(&on_pmu, encoder->pmus, pmu) < 0)
		test.failure = -ENODEV;

	const int cpu = MAX(sched_getcpu(), 0);

	bitmap_set(&only, (uint32_t)cpu);
	if (test.failure >= 0)
		test.failure = affinity_set(&on_one_cpu, &only);
	if (test.failure >= 0)
		sample_on(&test, cpu);
	workload_memory_deinit(&test.memory);
	if (test.failure < 0) {
		error_format(&result->note, "it cannot be run on these CPUs: %s",
		             strerror(-test.failure));
		return;
	}
	if (test.starved) {
		error_format(&result->note, "pinned events hold the hardware that it needs");
		return;
	}

	result->measured = test.matching;
	result->most = MAX(test.seen, SAMPLES_MIN);
	result->least = result->most * 4 / 5;
	result->outcome = test.matching >= result->least ? SELFTEST_PASSED : SELFTEST_FAILED;
	error_format(&result->note, "%s, by %s",
	             selection->kind == SAMPLE_MEMORY
	                     ? "samples that lie in the buffer that was walked"
	                     : "branches that are the loop's",
	             selection->description);
}

/*
 * Retries the selection with CPU-wide events, as the daemon uses, and returns whether that gives
 * hardware events. Before Linux 6.2, IBS cannot be opened on a thread.
 */
static bool choose_for_cpu(struct event_selection *selection, const struct pmud_encoder *encoder,
                           const struct sampling_request *request)
{
	struct event_selection better;

	if (event_selection_choose(&better, encoder, request, -1, NULL) < 0 ||
	    !event_selection_uses_hardware(&better))
		return false;
	*selection = better;
	return true;
}

static int test_kind(const struct pmud_encoder *encoder, enum sample_kind kind, const char *name,
                     struct selftest_results *results)
{
	struct event_selection selection;
	struct sampling_request request = { .kind = kind, .frequency = FREQUENCY };
	const struct pmu_set *pmus = encoder->pmus;
	struct pmud_error cause = {};

	if (kind == SAMPLE_BRANCHES)
		request.branch_filter = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;

	int r = event_selection_choose(&selection, encoder, &request, 0, &cause);

	if (r >= 0 && kind == SAMPLE_BRANCHES && !count_test_has_loop())
		r = error_set(&cause, -ENOSYS, "there is no known loop for this architecture");
	if (r == -ENOMEM)
		return r;

	const bool fell_back = r >= 0 && !event_selection_uses_hardware(&selection);
	const bool on_cpu = fell_back && choose_for_cpu(&selection, encoder, &request);
	const bool software = fell_back && !on_cpu;

	for (size_t i = 0; i < (software ? 1 : pmus->n_cores); i++) {
		struct selftest_result *result = ARRAY_APPEND(results->items, results->count);

		if (!result)
			return -ENOMEM;
		*result = (struct selftest_result){ .name = name, .note = cause };
		result->pmu = software ? "software" : pmus->items[i].name;
		if (r >= 0)
			run_test(encoder, &pmus->items[i], &selection, on_cpu, result);
	}
	return 0;
}

int selftest_sample(const struct pmud_encoder *encoder, struct selftest_results *results)
{
	const int r = test_kind(encoder, SAMPLE_MEMORY, "memory-samples", results);

	return r < 0 ? r : test_kind(encoder, SAMPLE_BRANCHES, "branch-samples", results);
}
