/* The driver of a Hermon monitor block, against a model of its registers. */
#include "hermon-model.h"
#include "tests/unit/support.h"

#define POLL_NS (100 * NS_PER_MS)

static const uint32_t events[] = { 5, 17 };

struct fixture {
	struct model model;
	struct hermon_monitor monitor;
	uint64_t now_ns;
	struct pmud_error error;
};

static int start(struct fixture *fixture, size_t n_events)
{
	return hermon_monitor_start(&fixture->monitor, &fixture->model.registers, events, n_events,
	                            fixture->now_ns, &fixture->error);
}

static void poll_after(struct fixture *fixture, uint64_t gap_ns)
{
	hermon_monitor_poll(&fixture->monitor, fixture->now_ns += gap_ns);
}

/* Counts on the first event, and polls. */
static const struct hermon_counter *count_and_poll(struct fixture *fixture, uint64_t amount)
{
	model_count(&fixture->model, 1, amount);
	poll_after(fixture, POLL_NS);
	return &fixture->monitor.counters[1];
}

static void assert_exact(const struct fixture *fixture)
{
	assert_null(fixture->monitor.fault);
	for (size_t i = 0; i < fixture->monitor.n_counters; i++) {
		assert_int_equal(fixture->monitor.counters[i].total, fixture->model.true_counts[i]);
		assert_int_equal(fixture->monitor.counters[i].missed_ns, 0);
	}
}

static void starting_selects_resets_and_enables_and_stopping_restores(void **state)
{
	/* Running with other events and interrupts, reserved bits set, and overflows pending. */
	struct fixture fixture = { .model = model_new(0x821f770f) };

	assert_int_equal(start(&fixture, 2), 0);
	assert_int_equal(fixture.model.control, 0x9105000f);
	assert_memory_equal(fixture.model.counters, (uint32_t[3]){},
	                    sizeof(fixture.model.counters));

	count_and_poll(&fixture, 7);
	assert_exact(&fixture);
	hermon_monitor_stop(&fixture.monitor);
	assert_int_equal(fixture.model.control, 0x821f070f);
	assert_int_equal(fixture.model.counters[1], 7);
}

static void one_event_leaves_the_last_counter_alone(void **state)
{
	struct fixture fixture = { .model = model_new(0x4000) };

	assert_int_equal(start(&fixture, 1), 0);
	count_and_poll(&fixture, 1);
	assert_int_equal(fixture.model.control, 0x00054003);
	assert_int_equal(fixture.model.counters[2], 333);
}

static void a_poll_writes_nothing_unless_a_flag_is_set(void **state)
{
	struct fixture fixture = { .model = model_new(0) };

	assert_int_equal(start(&fixture, 2), 0);
	fixture.model.n_writes = 0;
	count_and_poll(&fixture, 1000);
	assert_int_equal(fixture.model.n_writes, 0);
}

static void an_overflow_that_ends_above_where_it_began_is_seen_by_its_flag(void **state)
{
	struct fixture fixture = { .model = model_new(0) };

	assert_int_equal(start(&fixture, 2), 0);
	count_and_poll(&fixture, 0x10000000);
	assert_int_equal(count_and_poll(&fixture, UINT64_C(0x100000005))->total,
	                 UINT64_C(0x110000005));
	assert_int_equal(fixture.model.control & MODEL_FLAGS, 0);
	assert_exact(&fixture);
}

/* Each counter overflows at each access of a poll, or just outside it, in every combination. */
static void no_overflow_is_lost_or_doubled_wherever_it_falls(void **state)
{
	enum {
		PLACES = 14
	};

	for (uint32_t places = 0; places < PLACES * PLACES * PLACES; places++) {
		const uint32_t left[] = { places % PLACES, places / PLACES % PLACES,
			                  places / PLACES / PLACES };
		struct fixture fixture = { .model = model_new(0) };
		uint64_t least[3];

		assert_int_equal(start(&fixture, 2), 0);
		for (size_t i = 0; i < 3; i++)
			model_count(&fixture.model, i, 0xf0000000);
		poll_after(&fixture, POLL_NS);
		for (size_t i = 0; i < 3; i++) {
			model_count(&fixture.model, i, 0x10000000 - left[i]);
			fixture.model.steps[i] = 1;
		}

		for (size_t round = 0; round < 4; round++) {
			memcpy(least, fixture.model.true_counts, sizeof(least));
			poll_after(&fixture, POLL_NS);
			for (size_t i = 0; i < 3; i++)
				assert_in_range(fixture.monitor.counters[i].total, least[i],
				                fixture.model.true_counts[i]);
		}
		memset(fixture.model.steps, 0, sizeof(fixture.model.steps));
		poll_after(&fixture, POLL_NS);
		assert_exact(&fixture);
	}
}

static void totals_stay_exact_through_thousands_of_overflows(void **state)
{
	struct fixture fixture = { .model = model_new(0) };
	uint64_t seed = 1;

	assert_int_equal(start(&fixture, 2), 0);
	for (size_t round = 0; round < 100000; round++) {
		for (size_t i = 0; i < 3; i++) {
			model_count(&fixture.model, i, random_below(&seed, 1U << 30));
			fixture.model.steps[i] = (uint32_t)random_below(&seed, 1U << 26);
		}
		poll_after(&fixture, POLL_NS);
	}
	memset(fixture.model.steps, 0, sizeof(fixture.model.steps));
	poll_after(&fixture, POLL_NS);
	assert_exact(&fixture);
	assert_true(fixture.model.true_counts[0] >> 32 > 10000);
}

static void an_overflow_in_a_long_gap_is_missed_time(void **state)
{
	struct fixture fixture = { .model = model_new(0) };

	assert_int_equal(start(&fixture, 2), 0);
	count_and_poll(&fixture, 0x10000000);
	model_count(&fixture.model, 1, UINT64_C(2) << 32);
	poll_after(&fixture, 5 * NS_PER_S);
	assert_int_equal(fixture.monitor.counters[1].missed_ns, 5 * NS_PER_S);
	assert_contains(fixture.monitor.counters[1].missed_cause, "twice");
	assert_int_equal(fixture.monitor.counters[2].missed_ns, 0);
}

static void a_counter_of_24_bits_is_not_taken_for_one_of_32(void **state)
{
	struct fixture fixture = { .model = model_new(0) };

	fixture.model.maximum = 0xffffff;
	assert_int_equal(start(&fixture, 2), 0);
	count_and_poll(&fixture, 0xfffff0);
	assert_int_equal(count_and_poll(&fixture, 0x20)->total, 0x1000010);
	assert_contains(fixture.monitor.counters[1].missed_cause, "24 bits");
}

static void a_flag_that_does_not_clear_is_counted_once(void **state)
{
	struct fixture fixture = { .model = model_new(0) };

	assert_int_equal(start(&fixture, 2), 0);
	fixture.model.stuck_flags = MODEL_FLAGS;
	for (size_t i = 0; i < 10; i++)
		assert_int_equal(count_and_poll(&fixture, 0x50000000)->total,
		                 (i + 1) * UINT64_C(0x50000000));
	assert_contains(fixture.monitor.counters[1].missed_cause, "does not clear");
}

static void a_reset_by_someone_else_lowers_no_total(void **state)
{
	struct fixture fixture = { .model = model_new(0) };

	assert_int_equal(start(&fixture, 2), 0);
	count_and_poll(&fixture, 1000);
	fixture.model.counters[1] = 0;
	assert_int_equal(count_and_poll(&fixture, 5)->total, 1005);
	assert_contains(fixture.monitor.counters[1].missed_cause, "reset");
}

static void a_block_that_someone_else_has_programmed_is_left_to_them(void **state)
{
	struct fixture fixture = { .model = model_new(0) };

	assert_int_equal(start(&fixture, 2), 0);
	count_and_poll(&fixture, 1000);
	fixture.model.control = 0x01022007;
	assert_int_equal(count_and_poll(&fixture, 5)->total, 1000);
	assert_contains(fixture.monitor.fault, "another program");
	hermon_monitor_stop(&fixture.monitor);
	assert_int_equal(fixture.model.control, 0x01022007);
}

static void all_ones_are_no_count_and_get_no_write(void **state)
{
	struct fixture fixture = { .model = model_new(0) };

	assert_int_equal(start(&fixture, 2), 0);
	count_and_poll(&fixture, 1000);
	fixture.model.dead = true;
	fixture.model.n_writes = 0;
	assert_int_equal(count_and_poll(&fixture, 5)->total, 1000);
	assert_contains(fixture.monitor.fault, "all ones");
	hermon_monitor_stop(&fixture.monitor);
	assert_int_equal(start(&fixture, 2), -ENODEV);
	assert_int_equal(fixture.model.n_writes, 0);
}

static void a_word_that_does_not_hold_its_settings_is_put_back(void **state)
{
	struct fixture fixture = { .model = model_new(0x00020000) };

	fixture.model.read_only = 0x1f000000;
	assert_int_equal(start(&fixture, 2), -EIO);
	assert_contains(fixture.error.message, "no monitor block");
	assert_int_equal(fixture.model.control, 0x00020000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(starting_selects_resets_and_enables_and_stopping_restores),
		cmocka_unit_test(one_event_leaves_the_last_counter_alone),
		cmocka_unit_test(a_poll_writes_nothing_unless_a_flag_is_set),
		cmocka_unit_test(an_overflow_that_ends_above_where_it_began_is_seen_by_its_flag),
		cmocka_unit_test(no_overflow_is_lost_or_doubled_wherever_it_falls),
		cmocka_unit_test(totals_stay_exact_through_thousands_of_overflows),
		cmocka_unit_test(an_overflow_in_a_long_gap_is_missed_time),
		cmocka_unit_test(a_counter_of_24_bits_is_not_taken_for_one_of_32),
		cmocka_unit_test(a_flag_that_does_not_clear_is_counted_once),
		cmocka_unit_test(a_reset_by_someone_else_lowers_no_total),
		cmocka_unit_test(a_block_that_someone_else_has_programmed_is_left_to_them),
		cmocka_unit_test(all_ones_are_no_count_and_get_no_write),
		cmocka_unit_test(a_word_that_does_not_hold_its_settings_is_put_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
