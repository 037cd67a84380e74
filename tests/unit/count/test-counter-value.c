/*
 * The states of counters. The expected states are those of docs/counting.md, and the expected
 * values follow perf_event_open(2): an estimate is the count times enabled time over running time.
 */
#include "tests/unit/support.h"

#include "lib/count/accumulator.h"
#include "lib/count/counter-json.h"

#define SINCE_NS UINT64_C(1700000000000000000)

#define assert_value(counter, expected_state, expected_value)       \
	do {                                                        \
		const struct counter_value actual = (counter);      \
		assert_int_equal(actual.state, expected_state);     \
		assert_true(actual.known);                          \
		assert_int_equal(actual.raw.value, expected_value); \
	} while (0)

#define assert_null_value(counter, expected_state)              \
	do {                                                    \
		const struct counter_value actual = (counter);  \
		assert_int_equal(actual.state, expected_state); \
		assert_false(actual.known);                     \
	} while (0)

static const struct counter_fault no_fault = {};

/* What one read of the kernel's counter has gained. Each read is later than the one before. */
static void add_read(struct accumulator *cpu, uint64_t count, uint64_t enabled_ms,
                     uint64_t running_ms)
{
	static uint64_t now_ns;
	const struct scaler_counts gained = { count, enabled_ms * NS_PER_MS,
		                              running_ms * NS_PER_MS };

	now_ns += enabled_ms * NS_PER_MS;
	accumulator_add(cpu, &gained, now_ns);
}

static struct raw_count sum_of(const struct accumulator *cpus, size_t n_cpus)
{
	struct raw_count sum = {};

	for (size_t i = 0; i < n_cpus; i++)
		raw_count_add_accumulator(&sum, &cpus[i], SINCE_NS, &no_fault, true);
	return sum;
}

static struct raw_count after_one_read(uint64_t count, uint64_t enabled_ms, uint64_t running_ms)
{
	struct accumulator cpu = {};

	add_read(&cpu, count, enabled_ms, running_ms);
	return sum_of(&cpu, 1);
}

static struct counter_value total(struct raw_count now)
{
	struct counter_value counter;

	counter_value_of_total(&counter, &now);
	return counter;
}

static struct counter_value interval(struct raw_count before, struct raw_count now)
{
	struct counter_value counter;

	counter_value_of_interval(&counter, &now, &before, true);
	return counter;
}

static void an_event_that_always_ran_is_counted(void **state)
{
	assert_value(total(after_one_read(12345, 200, 200)), PMUD_STATE_COUNTED, 12345);
}

static void an_idle_cgroup_has_a_counted_zero(void **state)
{
	assert_value(total(after_one_read(0, 0, 0)), PMUD_STATE_COUNTED, 0);
}

static void a_multiplexed_event_is_scaled_by_enabled_over_running_time(void **state)
{
	const struct counter_value counter = total(after_one_read(1000, 200, 50));

	assert_value(counter, PMUD_STATE_ESTIMATED, 4000);
	assert_int_equal(counter.raw.counts.raw, 1000);
}

static void each_cpu_is_scaled_by_its_own_times(void **state)
{
	struct accumulator cpus[2] = {};

	add_read(&cpus[0], 100, 200, 200);
	add_read(&cpus[1], 1000, 200, 50);
	assert_value(total(sum_of(cpus, 2)), PMUD_STATE_ESTIMATED, 100 + 4000);
}

static void an_event_that_never_ran_is_not_scheduled_and_null(void **state)
{
	assert_null_value(total(after_one_read(0, 5, 0)), PMUD_STATE_NOT_SCHEDULED);
}

static void an_event_that_has_not_run_for_100_ms_is_not_scheduled_and_flat(void **state)
{
	struct accumulator cpu = {};

	add_read(&cpu, 5000, 5000, 5000);
	add_read(&cpu, 0, 90, 0);
	assert_int_equal(total(sum_of(&cpu, 1)).state, PMUD_STATE_ESTIMATED);
	add_read(&cpu, 0, 20, 0);
	assert_value(total(sum_of(&cpu, 1)), PMUD_STATE_NOT_SCHEDULED, 5000);
}

static void an_event_that_is_starved_on_one_cpu_only_is_partial(void **state)
{
	struct accumulator cpus[2] = {};

	add_read(&cpus[0], 0, 200, 0);
	add_read(&cpus[1], 700, 5000, 5000);
	assert_value(total(sum_of(cpus, 2)), PMUD_STATE_PARTIAL, 700);
}

static void carrying_over_a_tenth_of_the_time_is_partial_until_the_event_runs(void **state)
{
	struct accumulator cpu = {};

	add_read(&cpu, 200, 200, 200);
	add_read(&cpu, 0, 50, 0);
	assert_value(total(sum_of(&cpu, 1)), PMUD_STATE_PARTIAL, 200);
	add_read(&cpu, 100, 100, 100);
	assert_value(total(sum_of(&cpu, 1)), PMUD_STATE_ESTIMATED, 200 + 150);
}

static void an_event_that_opens_on_no_cpu_is_unsupported(void **state)
{
	const struct raw_count now = { .fault = counter_fault_of("no such event", "open", 0,
		                                                 -ENOENT) };

	assert_null_value(total(now), PMUD_STATE_UNSUPPORTED);
}

static void a_cpu_that_cannot_be_read_makes_the_sum_partial_and_is_named(void **state)
{
	const struct counter_fault fault = counter_fault_of("it broke", "read", 3, -EIO);
	struct raw_count sum = after_one_read(70, 200, 200);
	struct buffer reason = {};

	raw_count_add_accumulator(&sum, &(struct accumulator){}, SINCE_NS, &fault, true);

	const struct counter_value counter = total(sum);

	assert_value(counter, PMUD_STATE_PARTIAL, 70);
	counter_value_explain(&counter, &(struct pmud_event){ .name = (char *)"cycles" }, &reason);
	assert_contains(buffer_text(&reason), "cannot read cycles on CPU 3: it broke (EIO");
	buffer_deinit(&reason);
}

static void a_hold_is_paused_and_flat_or_null(void **state)
{
	struct raw_count counted = after_one_read(70, 200, 200);
	struct raw_count unused = after_one_read(0, 0, 0);

	counted.fault = unused.fault = (struct counter_fault){ .cause = "held", .paused = true };
	assert_value(total(counted), PMUD_STATE_PAUSED, 70);
	assert_null_value(total(unused), PMUD_STATE_PAUSED);
}

static void an_event_that_miscounts_is_implausible_and_null(void **state)
{
	struct counter_value counter = total(after_one_read(70, 200, 200));

	counter_value_mark_implausible(&counter, NULL);
	assert_value(counter, PMUD_STATE_COUNTED, 70);
	counter_value_mark_implausible(&counter, "the self-test failed");
	assert_null_value(counter, PMUD_STATE_IMPLAUSIBLE);
}

/* The limits are in docs/backends.md. */
static void uncertainty_is_counted_to_half_a_percent_and_estimated_to_a_tenth(void **state)
{
	static const struct {
		uint64_t per_mille;
		enum pmud_state state;
	} cases[] = {
		{ 5, PMUD_STATE_COUNTED },
		{ 6, PMUD_STATE_ESTIMATED },
		{ 100, PMUD_STATE_ESTIMATED },
		{ 101, PMUD_STATE_PARTIAL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct raw_count now = after_one_read(1000, 1000, 1000);

		now.uncertainty = (struct uncertainty){ .count = cases[i].per_mille };
		assert_value(total(now), cases[i].state, 1000);
		now.uncertainty = (struct uncertainty){ .ns = cases[i].per_mille * NS_PER_MS };
		assert_value(total(now), cases[i].state, 1000);
	}
}

static void work_before_the_events_were_open_is_partial_over_a_tenth(void **state)
{
	struct raw_count now = after_one_read(70, 200, 200);

	now.early_ns = 20 * NS_PER_MS;
	assert_value(total(now), PMUD_STATE_COUNTED, 70);
	now.early_ns++;
	assert_value(total(now), PMUD_STATE_PARTIAL, 70);
}

static void an_interval_has_its_own_times_and_state(void **state)
{
	struct accumulator cpu = {};

	add_read(&cpu, 1000, 200, 200);

	const struct raw_count first = sum_of(&cpu, 1);

	add_read(&cpu, 300, 200, 100);

	const struct raw_count second = sum_of(&cpu, 1);

	add_read(&cpu, 50, 200, 200);
	assert_value(interval(first, second), PMUD_STATE_ESTIMATED, 600);
	assert_int_equal(interval(first, second).raw.counts.running_ns, 100 * NS_PER_MS);
	assert_value(interval(second, sum_of(&cpu, 1)), PMUD_STATE_COUNTED, 50);
	assert_value(total(sum_of(&cpu, 1)), PMUD_STATE_ESTIMATED, 1650);
}

static void a_gap_is_not_scaled_over_and_stays_in_the_total_but_not_in_later_intervals(void **state)
{
	struct accumulator cpu = {};

	add_read(&cpu, 100, 200, 200);

	const struct raw_count first = sum_of(&cpu, 1);

	accumulator_add_gap(&cpu, NS_PER_S, CAUSE_HOLD);

	const struct raw_count second = sum_of(&cpu, 1);

	add_read(&cpu, 30, 200, 200);
	assert_null_value(interval(first, second), PMUD_STATE_PARTIAL);
	assert_value(interval(second, sum_of(&cpu, 1)), PMUD_STATE_COUNTED, 30);
	assert_value(total(sum_of(&cpu, 1)), PMUD_STATE_PARTIAL, 130);
	assert_int_equal(sum_of(&cpu, 1).missed_ns, NS_PER_S);
}

static void an_interval_in_which_counting_began_again_is_partial(void **state)
{
	struct raw_count now = after_one_read(30, 200, 200);

	now.since_ns++;
	assert_value(interval(after_one_read(100, 200, 200), now), PMUD_STATE_PARTIAL, 30);
}

static void an_interval_that_began_under_a_fault_is_partial(void **state)
{
	struct raw_count before = after_one_read(100, 200, 200);

	before.fault.cause = "it could not be read";
	assert_value(interval(before, after_one_read(130, 400, 400)), PMUD_STATE_PARTIAL, 30);
}

static void a_first_interval_is_counted_only_if_the_counter_saw_all_of_it(void **state)
{
	const struct raw_count now = after_one_read(30, 200, 200);
	struct counter_value counter;

	counter_value_of_interval(&counter, &now, NULL, true);
	assert_value(counter, PMUD_STATE_COUNTED, 30);
	counter_value_of_interval(&counter, &now, NULL, false);
	assert_value(counter, PMUD_STATE_PARTIAL, 30);
}

/* port_rcv_data counts in units of four bytes. */
static struct raw_count port_data(uint64_t number, uint64_t read_ms)
{
	return (struct raw_count){ .value = 4 * number,
		                   .counts.raw = number,
		                   .raw_shift = 2,
		                   .from_device = true,
		                   .since_ns = SINCE_NS,
		                   .ran_ns = read_ms * NS_PER_MS };
}

static void a_device_gives_an_interval_only_between_two_reads(void **state)
{
	const struct raw_count now = port_data(1500, 3000);
	struct counter_value counter = interval(port_data(1000, 1000), now);

	assert_value(counter, PMUD_STATE_COUNTED, 2000);
	assert_int_equal(counter.span_ns, 2 * NS_PER_S);
	counter_value_of_interval(&counter, &now, NULL, true);
	assert_null_value(counter, PMUD_STATE_PARTIAL);
}

static void a_device_counter_at_its_maximum_is_saturated_and_flat(void **state)
{
	struct raw_count now = port_data(UINT32_MAX, 1000);

	now.fault = (struct counter_fault){ .cause = "stuck", .saturated = true };
	assert_value(total(now), PMUD_STATE_SATURATED, UINT64_C(4) * UINT32_MAX);
	assert_null_value(interval(now, now), PMUD_STATE_SATURATED);
}

static void the_size_of_a_counter_is_that_of_its_json(void **state)
{
	struct last_times times = {};
	uint64_t seed = 1;

	for (uint32_t i = 0; i < 2000; i++) {
		const uint64_t enabled_ns = random_next(&seed) >> i / 3 % 64;
		struct raw_count raw = {
			.value = random_next(&seed) >> i % 64,
			.counts = { .enabled_ns = enabled_ns,
			            .running_ns = enabled_ns >> (i % 5 == 0) },
			.since_ns = i % 7 == 0 ? 0 : SINCE_NS,
			.missed_ns = i % 11 == 0 ? i : 0,
			.from_device = i % 13 == 0,
		};
		struct counter_value counter;
		char text[COUNTER_SIZE_MAX];

		raw.counts.raw = raw.value;
		counter_value_of_total(&counter, &raw);
		assert_int_equal(counter_json_size(&counter, &times),
		                 put_counter(text, &counter, &(struct last_times){}) - text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_event_that_always_ran_is_counted),
		cmocka_unit_test(an_idle_cgroup_has_a_counted_zero),
		cmocka_unit_test(a_multiplexed_event_is_scaled_by_enabled_over_running_time),
		cmocka_unit_test(each_cpu_is_scaled_by_its_own_times),
		cmocka_unit_test(an_event_that_never_ran_is_not_scheduled_and_null),
		cmocka_unit_test(an_event_that_has_not_run_for_100_ms_is_not_scheduled_and_flat),
		cmocka_unit_test(an_event_that_is_starved_on_one_cpu_only_is_partial),
		cmocka_unit_test(carrying_over_a_tenth_of_the_time_is_partial_until_the_event_runs),
		cmocka_unit_test(an_event_that_opens_on_no_cpu_is_unsupported),
		cmocka_unit_test(a_cpu_that_cannot_be_read_makes_the_sum_partial_and_is_named),
		cmocka_unit_test(a_hold_is_paused_and_flat_or_null),
		cmocka_unit_test(an_event_that_miscounts_is_implausible_and_null),
		cmocka_unit_test(uncertainty_is_counted_to_half_a_percent_and_estimated_to_a_tenth),
		cmocka_unit_test(work_before_the_events_were_open_is_partial_over_a_tenth),
		cmocka_unit_test(an_interval_has_its_own_times_and_state),
		cmocka_unit_test(the_size_of_a_counter_is_that_of_its_json),
		cmocka_unit_test(
			a_gap_is_not_scaled_over_and_stays_in_the_total_but_not_in_later_intervals),
		cmocka_unit_test(an_interval_in_which_counting_began_again_is_partial),
		cmocka_unit_test(an_interval_that_began_under_a_fault_is_partial),
		cmocka_unit_test(a_first_interval_is_counted_only_if_the_counter_saw_all_of_it),
		cmocka_unit_test(a_device_gives_an_interval_only_between_two_reads),
		cmocka_unit_test(a_device_counter_at_its_maximum_is_saturated_and_flat),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
