/* The shared back end's meter on a simulated host of 256 CPUs, which knows the true counts. */
#include "tests/unit/support.h"

#include "daemon/count/bpf/meter.h"

#include <math.h>

enum {
	N_CPUS = 256,
	N_EVENTS = 6,
};

#define BURST_NS (200 * NS_PER_US)

struct host {
	struct cpu cpu_slots[N_CPUS];
	struct cpus cpus;
	struct backend_host backend_host;
	struct column_activity activity[N_CPUS][N_EVENTS];
	struct group_member members[N_EVENTS];
	struct bpf_state_row rows[N_CPUS];
	struct bpf_state state;
	struct pmud_event events[N_EVENTS];
	struct profile profile;
	struct shared_counter counters[N_EVENTS];
	struct cgroup_node node;
	struct per_cpu_budget budget;
	struct shared_meter meter;
	struct totals totals;
	uint64_t truth;
};

/* Each event is a hardware event in a group of its own. */
static struct host *host_new(uint64_t budget)
{
	struct host *host = calloc(1, sizeof(*host));

	assert_non_null(host);
	host->cpus = (struct cpus){ .slots = host->cpu_slots, .count = N_CPUS };
	host->backend_host.cpus = &host->cpus;
	host->state = (struct bpf_state){ .host = &host->backend_host,
		                          .rows = host->rows,
		                          .n_rows = N_CPUS };
	host->profile.events =
		(struct pmud_event_list){ .events = host->events, .count = N_EVENTS };
	host->budget.max = budget;
	host->meter = (struct shared_meter){ .counters = host->counters,
		                             .profile = &host->profile,
		                             .node = &host->node };
	cpu_rows_init(&host->meter.rows, N_EVENTS, &host->budget);

	/* The profile is not on the heap, so it must never lose its last reference. */
	profile_ref(&host->profile);
	for (uint32_t cpu = 0; cpu < N_CPUS; cpu++) {
		host->cpu_slots[cpu] = (struct cpu){ .id = cpu, .online = true };
		host->rows[cpu] = (struct bpf_state_row){ .live = UINT64_MAX,
			                                  .members = host->members,
			                                  .activity = host->activity[cpu] };
	}
	for (size_t i = 0; i < N_EVENTS; i++)
		host->counters[i] = (struct shared_counter){
			.source = { .kind = SOURCE_TIMED,
			            .column = (uint16_t)i,
			            .word = (uint16_t)(HOOK_WORD_COLUMNS + i * HOOK_TIMED_WORDS) },
			.since_ns = 1,
		};
	return host;
}

static void host_free(struct host *host)
{
	totals_deinit(&host->totals);
	cpu_rows_deinit(&host->meter.rows);
	assert_int_equal(host->budget.used, 0);
	for (size_t i = 0; i < N_EVENTS; i++)
		free(host->counters[i].inexact);
	free(host);
}

/* The cgroup runs on a CPU for a time, in which the events have counters or have not. */
static void run(struct host *host, size_t cpu, uint64_t ns, uint64_t count, bool scheduled)
{
	uint64_t words[HOOK_WORDS_MAX] = { [HOOK_WORD_ELAPSED_NS] = ns };

	host->truth += count;
	for (size_t i = 0; i < N_EVENTS; i++) {
		uint64_t *timed = &words[host->counters[i].source.word];

		timed[HOOK_TIMED_RAW] = scheduled ? count : 0;
		timed[HOOK_TIMED_ENABLED_NS] = ns;
		timed[HOOK_TIMED_WAITED_NS] = scheduled ? 0 : ns;
		host->activity[cpu][i].waiting_ns =
			scheduled ? 0 : host->activity[cpu][i].waiting_ns + ns;
		host->activity[cpu][i].last_wait_ns |= !scheduled;
	}
	shared_meter_add(&host->meter, &(struct entry_difference){ .slot = cpu,
	                                                           .words = words,
	                                                           .row = &host->rows[cpu],
	                                                           .now_ns = 1 });
}

static struct counter_value read_sum(struct host *host)
{
	struct counter_value value;

	assert_int_equal(totals_reset(&host->totals, &host->profile, N_CPUS), 0);
	shared_meter_totals(&host->meter, &host->state, NULL, true, &host->totals);
	counter_value_of_total(&value, totals_row(&host->totals, 0));
	return value;
}

static uint64_t sum_of_rows(const struct totals *totals)
{
	uint64_t sum = 0;

	for (size_t row = 1; row < totals->n_rows; row++)
		sum += totals_row(totals, row)->value;
	return sum;
}

static void assert_near(uint64_t value, uint64_t truth, double percent)
{
	require(fabs((double)value - (double)truth) <= (double)truth * percent / 100,
	        "%" PRIu64 " is not within %g%% of %" PRIu64, value, percent, truth);
}

/* 1% of one CPU for 10 s, at a one-third share. A burst's rate varies by a factor of three. */
static void run_light_job(struct host *host, uint64_t seed, int n_bursts)
{
	for (size_t cpu = 0; cpu < N_CPUS; cpu++)
		for (size_t i = 0; i < N_EVENTS; i++)
			host->activity[cpu][i].last_wait_ns = 1;
	for (int burst = 0; burst < n_bursts; burst++)
		run(host, random_below(&seed, N_CPUS), BURST_NS, 500 + random_below(&seed, 1000),
		    random_below(&seed, 3) == 0);
}

static void a_light_job_of_ten_seconds_is_estimated_within_five_percent(void **state)
{
	for (uint64_t seed = 1; seed <= 20; seed++) {
		struct host *host = host_new(UINT64_MAX);

		run_light_job(host, seed, 500);

		const struct counter_value value = read_sum(host);

		assert_int_equal(value.state, PMUD_STATE_ESTIMATED);
		assert_near(value.raw.value, host->truth, 5);
		assert_near(sum_of_rows(&host->totals), host->truth, 15);
		host_free(host);
	}
}

static void cpus_that_rotate_in_step_are_not_taken_for_starved(void **state)
{
	struct host *host = host_new(UINT64_MAX);

	for (int ms = 4; ms < 112; ms++)
		for (size_t cpu = 0; cpu < N_CPUS; cpu++)
			run(host, cpu, NS_PER_MS, 1000, ms / 4 % 3 == 0);
	assert_int_equal(read_sum(host).state, PMUD_STATE_ESTIMATED);
	assert_near(read_sum(host).raw.value, host->truth, 1);
	host_free(host);
}

static void a_cpu_that_never_waits_does_not_lend_its_rate_to_another(void **state)
{
	struct host *host = host_new(UINT64_MAX);

	for (int rotation = 1; rotation <= 300; rotation++) {
		run(host, 0, 4 * NS_PER_MS, 10000, true);
		run(host, 1, 4 * NS_PER_MS, 1000, rotation % 3 == 0);
	}
	assert_near(read_sum(host).raw.value, host->truth, 0.1);
	assert_near(totals_row(&host->totals, 2)->value, 300000, 2);
	host_free(host);
}

static void starvation_on_one_cpu_is_missed_and_not_scaled(void **state)
{
	struct host *host = host_new(UINT64_MAX);

	for (int read = 0; read < 50; read++) {
		run(host, 0, 200 * NS_PER_MS, 1000, true);
		run(host, 1, 200 * NS_PER_MS, 1000, false);
	}

	const struct counter_value value = read_sum(host);

	assert_int_equal(value.state, PMUD_STATE_PARTIAL);
	assert_int_equal(value.raw.value, 50000);
	assert_int_equal(value.raw.missed_ns, 10 * NS_PER_S);
	host_free(host);
}

static void a_multiplexed_event_takes_under_28_bytes_for_each_cpu(void **state)
{
	struct host *host = host_new(UINT64_MAX);

	run_light_job(host, 1, 5000);
	assert_int_equal(host->meter.rows.count, N_CPUS);
	assert_true(host->meter.rows.width * sizeof(uint64_t) + sizeof(uint16_t) <=
	            (size_t)28 * N_EVENTS);
	host_free(host);
}

static void the_sum_is_the_same_with_and_without_rows(void **state)
{
	struct host *roomy = host_new(UINT64_MAX);
	struct host *capped = host_new(4096);

	run_light_job(roomy, 2, 2000);
	run_light_job(capped, 2, 2000);
	assert_int_equal(read_sum(capped).raw.value, read_sum(roomy).raw.value);
	assert_true(capped->totals.lacks_cpus && capped->totals.n_rows == 1);
	assert_int_equal(capped->budget.used, 0);
	host_free(roomy);
	host_free(capped);
}

static void packed_totals_come_back_whole(void **state)
{
	struct host *host = host_new(UINT64_MAX);
	struct totals packed = {};
	struct totals copy = {};

	run_light_job(host, 3, 5000);
	read_sum(host);
	assert_int_equal(totals_pack(&packed, &host->totals, TOTALS_AFFECTED_CPUS, &host->budget),
	                 0);
	assert_int_equal(totals_copy(&copy, &packed, TOTALS_AFFECTED_CPUS), 0);
	assert_int_equal(copy.n_rows, 1 + N_CPUS);
	for (size_t i = 0; i < copy.n_rows * N_EVENTS; i++) {
		assert_int_equal(copy.raw_counts[i].value, host->totals.raw_counts[i].value);
		assert_memory_equal(&copy.raw_counts[i].counts, &host->totals.raw_counts[i].counts,
		                    sizeof(struct scaler_counts));
	}
	totals_deinit(&packed);
	totals_deinit(&copy);
	host_free(host);
}

static void only_sums_without_a_wait_or_a_fault_are_given_as_exact(void **state)
{
	struct host *host = host_new(UINT64_MAX);
	struct counter_value values[N_EVENTS] = {};

	run(host, 3, BURST_NS, 1000, true);
	run(host, 200, BURST_NS, 234, true);
	assert_true(shared_meter_exact_sums(&host->meter, &host->state, values));
	for (size_t i = 0; i < N_EVENTS; i++) {
		assert_int_equal(values[i].state, PMUD_STATE_COUNTED);
		assert_int_equal(values[i].raw.value, 1234);
		assert_int_equal(values[i].raw.counts.running_ns, 2 * BURST_NS);
	}

	host->state.column_faults[N_EVENTS - 1].cause = "closed";
	assert_false(shared_meter_exact_sums(&host->meter, &host->state, values));
	host->state.column_faults[N_EVENTS - 1].cause = NULL;
	run(host, 3, BURST_NS, 1000, false);
	assert_false(shared_meter_exact_sums(&host->meter, &host->state, values));
	host_free(host);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_light_job_of_ten_seconds_is_estimated_within_five_percent),
		cmocka_unit_test(cpus_that_rotate_in_step_are_not_taken_for_starved),
		cmocka_unit_test(a_cpu_that_never_waits_does_not_lend_its_rate_to_another),
		cmocka_unit_test(starvation_on_one_cpu_is_missed_and_not_scaled),
		cmocka_unit_test(a_multiplexed_event_takes_under_28_bytes_for_each_cpu),
		cmocka_unit_test(the_sum_is_the_same_with_and_without_rows),
		cmocka_unit_test(packed_totals_come_back_whole),
		cmocka_unit_test(only_sums_without_a_wait_or_a_fault_are_given_as_exact),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
