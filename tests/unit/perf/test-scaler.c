/* Scaling, on a simulated CPU that knows how many events there really were. */
#include "tests/unit/support.h"

#include "lib/perf/scaler.h"

#include <math.h>

/* The simulation's step, and the kernel's rotation at HZ=250. */
#define STEP_NS (100 * NS_PER_US)
#define ROTATION_NS (4 * NS_PER_MS)

struct counter {
	struct scaler scaler;
	struct scaler_counts unread;
	uint64_t truth;
};

/* The cgroup is on the CPU for a time, and the event has a counter or has not. */
static void run(struct counter *counter, uint64_t ns, uint64_t events, bool scheduled)
{
	counter->truth += events;
	counter->unread.enabled_ns += ns;
	counter->unread.running_ns += scheduled ? ns : 0;
	counter->unread.raw += scheduled ? events : 0;
}

static void read_counter(struct counter *counter)
{
	const uint64_t before = counter->scaler.value;

	scaler_add(&counter->scaler, &counter->unread);
	counter->unread = (struct scaler_counts){};
	require(counter->scaler.value >= before, "the total fell from %" PRIu64, before);
}

static void assert_near(uint64_t value, uint64_t truth, double percent)
{
	require(fabs((double)value - (double)truth) <= (double)truth * percent / 100,
	        "%" PRIu64 " is not within %g%% of %" PRIu64, value, percent, truth);
}

/* Two minutes of bursts and pauses. The event has a counter in one rotation of each few. */
static struct counter simulate_bursts(uint64_t seed, uint64_t rotations, uint64_t period_ns)
{
	struct counter counter = {};
	uint64_t phase_end = 0;
	uint64_t rate = 0;

	for (uint64_t now = STEP_NS; now <= 120 * NS_PER_S; now += STEP_NS) {
		if (now >= phase_end) {
			phase_end = now + (1 + random_below(&seed, 40)) * NS_PER_MS;
			rate = random_below(&seed, 2) ? 100 + random_below(&seed, 900) : 0;
		}
		if (rate > 0)
			run(&counter, STEP_NS, rate, now / ROTATION_NS % rotations == 0);
		if (now % period_ns == 0)
			read_counter(&counter);
	}
	return counter;
}

static void a_bursty_workload_gives_one_total_at_any_read_rate(void **state)
{
	static const uint64_t periods_ms[] = { 1, 2, 3, 4, 8, 12, 50, 200 };

	for (uint64_t rotations = 2; rotations <= 4; rotations++) {
		uint64_t least = UINT64_MAX;
		uint64_t most = 0;

		for (size_t i = 0; i < ARRAY_SIZE(periods_ms); i++) {
			const struct counter counter =
				simulate_bursts(rotations, rotations, periods_ms[i] * NS_PER_MS);

			assert_near(counter.scaler.value, counter.truth, 2);
			assert_int_equal(counter.scaler.missed_ns, 0);
			least = MIN(least, counter.scaler.value);
			most = MAX(most, counter.scaler.value);
		}
		assert_near(most, least, 2);
	}
}

static void an_event_that_always_runs_is_exact(void **state)
{
	const struct counter counter = simulate_bursts(10, 1, 3 * NS_PER_MS);

	assert_int_equal(counter.scaler.value, counter.truth);
	assert_int_equal(counter.scaler.carried_ns + counter.scaler.missed_ns, 0);
}

static void a_total_never_falls_and_never_lags_the_raw_count(void **state)
{
	struct counter counter = {};
	uint64_t seed = 11;

	for (int round = 0; round < 200000; round++) {
		const uint64_t ns = 1 + random_below(&seed, UINT64_C(1) << random_below(&seed, 32));

		run(&counter, ns, random_below(&seed, 4 * ns), random_below(&seed, 3) == 0);
		if (random_below(&seed, 2))
			continue;
		read_counter(&counter);
		assert_true(counter.scaler.value >= counter.scaler.total.raw);
	}
}

static void a_frozen_counter_stays_flat_and_its_time_is_missed(void **state)
{
	struct counter counter = {};

	run(&counter, 50 * NS_PER_MS, 5000, true);
	read_counter(&counter);
	for (uint64_t ms = 10; ms <= 1010; ms += 10) {
		assert_int_equal(counter.scaler.missed_ns, 0);
		run(&counter, 10 * NS_PER_MS, 1000, false);
		read_counter(&counter);
		assert_int_equal(counter.scaler.value, 5000);
		assert_int_equal(scaler_starved(&counter.scaler), ms > 100);
	}
	assert_int_equal(counter.scaler.missed_ns, 1010 * NS_PER_MS);
}

static void missed_time_is_not_scaled_when_the_counter_returns(void **state)
{
	struct counter counter = {};

	run(&counter, 60 * NS_PER_S, 6000000, false);
	read_counter(&counter);
	run(&counter, 10 * NS_PER_MS, 1000, true);
	read_counter(&counter);
	assert_int_equal(counter.scaler.value, 1000);
	assert_int_equal(counter.scaler.missed_ns, 60 * NS_PER_S);
	assert_false(scaler_starved(&counter.scaler));
}

static void a_short_wait_is_scaled_when_the_event_next_runs(void **state)
{
	struct counter counter = {};

	run(&counter, 30 * NS_PER_MS, 3000, false);
	read_counter(&counter);
	assert_int_equal(counter.scaler.carried_ns, 30 * NS_PER_MS);
	run(&counter, 10 * NS_PER_MS, 1000, true);
	read_counter(&counter);
	assert_int_equal(counter.scaler.value, 4000);
	assert_int_equal(counter.scaler.carried_ns, 0);
}

static void a_sliver_of_running_time_makes_no_spike(void **state)
{
	struct counter counter = {};

	run(&counter, 500 * NS_PER_MS, 500, false);
	run(&counter, NS_PER_US, 100, true);
	read_counter(&counter);
	assert_int_equal(counter.scaler.value, 100);
}

static void a_light_service_on_64_cpus_loses_nothing(void **state)
{
	struct counter cpus[64] = {};
	uint64_t total = 0;
	uint64_t truth = 0;
	uint64_t seed = 12;

	/* Between two reads, most CPUs see one short request or none. */
	for (int read = 0; read < 600; read++) {
		for (int request = 0; request < 40; request++)
			run(&cpus[random_below(&seed, 64)], 200 * NS_PER_US, 1000,
			    random_below(&seed, 2));
		for (size_t cpu = 0; cpu < ARRAY_SIZE(cpus); cpu++)
			read_counter(&cpus[cpu]);
	}
	for (size_t cpu = 0; cpu < ARRAY_SIZE(cpus); cpu++) {
		assert_int_equal(cpus[cpu].scaler.missed_ns, 0);
		total += cpus[cpu].scaler.value;
		truth += cpus[cpu].truth;
	}
	assert_near(total, truth, 0.01);
}

static void a_short_job_on_256_cpus_is_settled_by_the_others_rate(void **state)
{
	struct counter cpus[256] = {};
	uint64_t seed = 13;
	uint64_t total = 0;
	uint64_t truth = 0;

	for (int read = 0; read < 50; read++) {
		struct scaler_counts rate = {};

		for (int request = 0; request < 10; request++)
			run(&cpus[random_below(&seed, 256)], 200 * NS_PER_US,
			    500 + random_below(&seed, 1000), random_below(&seed, 3) == 0);
		for (size_t cpu = 0; cpu < ARRAY_SIZE(cpus); cpu++) {
			read_counter(&cpus[cpu]);
			rate.raw += cpus[cpu].scaler.window.raw;
			rate.running_ns += cpus[cpu].scaler.window.running_ns;
		}
		for (size_t cpu = 0; cpu < ARRAY_SIZE(cpus); cpu++)
			scaler_settle(&cpus[cpu].scaler, &rate);
	}
	for (size_t cpu = 0; cpu < ARRAY_SIZE(cpus); cpu++) {
		assert_int_equal(cpus[cpu].scaler.carried_ns + cpus[cpu].scaler.missed_ns, 0);
		total += cpus[cpu].scaler.value;
		truth += cpus[cpu].truth;
	}
	assert_near(total, truth, 5);
}

static void groups_at_25_and_75_percent_are_scaled_by_their_own_times(void **state)
{
	struct counter rare = {};
	struct counter frequent = {};

	for (int rotation = 1; rotation <= 1000; rotation++) {
		run(&rare, ROTATION_NS, 700, rotation % 4 == 0);
		run(&frequent, ROTATION_NS, 700, rotation % 4 != 0);
		if (rotation % 20 == 0) {
			read_counter(&rare);
			read_counter(&frequent);
		}
	}
	assert_int_equal(rare.scaler.total.raw, 175000);
	assert_int_equal(frequent.scaler.total.raw, 525000);
	assert_int_equal(rare.scaler.value, 700000);
	assert_int_equal(frequent.scaler.value, 700000);
}

static void a_change_of_share_does_not_reach_back(void **state)
{
	struct counter counter = {};

	run(&counter, NS_PER_S, 1000000, true);
	read_counter(&counter);
	run(&counter, 900 * NS_PER_MS, 900, false);
	run(&counter, 100 * NS_PER_MS, 100, true);
	read_counter(&counter);
	assert_int_equal(counter.scaler.value, 1001000);
}

static void a_month_between_reads_does_not_overflow(void **state)
{
	const uint64_t half_ns = NS_PER_S * 86400 * 15;
	struct counter counter = {};

	run(&counter, half_ns, 4 * half_ns, true);
	run(&counter, half_ns, 4 * half_ns, false);
	read_counter(&counter);
	assert_int_equal(counter.scaler.value, 8 * half_ns);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bursty_workload_gives_one_total_at_any_read_rate),
		cmocka_unit_test(an_event_that_always_runs_is_exact),
		cmocka_unit_test(a_total_never_falls_and_never_lags_the_raw_count),
		cmocka_unit_test(a_frozen_counter_stays_flat_and_its_time_is_missed),
		cmocka_unit_test(missed_time_is_not_scaled_when_the_counter_returns),
		cmocka_unit_test(a_short_wait_is_scaled_when_the_event_next_runs),
		cmocka_unit_test(a_sliver_of_running_time_makes_no_spike),
		cmocka_unit_test(a_light_service_on_64_cpus_loses_nothing),
		cmocka_unit_test(a_short_job_on_256_cpus_is_settled_by_the_others_rate),
		cmocka_unit_test(groups_at_25_and_75_percent_are_scaled_by_their_own_times),
		cmocka_unit_test(a_change_of_share_does_not_reach_back),
		cmocka_unit_test(a_month_between_reads_does_not_overflow),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
