#include "hermon-model.h"
#include "tests/unit/support.h"

#define POLL_NS (100 * NS_PER_MS)

static const uint32_t events[] = { 5, 17 };

struct rig {
	struct model model;
	struct hermon_monitor monitor;
	uint64_t now_ns;
	struct pmud_error error;
};

static int start(struct rig *rig, size_t n_events)
{
	return hermon_monitor_start(&rig->monitor, &rig->model.registers, events, n_events,
	                            rig->now_ns, &rig->error);
}

static void poll_after(struct rig *rig, uint64_t gap_ns)
{
	hermon_monitor_poll(&rig->monitor, rig->now_ns += gap_ns);
}

/* Counts on the first event, and polls. */
static const struct hermon_counter *count(struct rig *rig, uint64_t amount)
{
	model_count(&rig->model, 1, amount);
	poll_after(rig, POLL_NS);
	return &rig->monitor.counters[1];
}

static void assert_exact(const struct rig *rig)
{
	assert_null(rig->monitor.fault);
	for (size_t i = 0; i < rig->monitor.n_counters; i++) {
		assert_int_equal(rig->monitor.counters[i].total, rig->model.truth[i]);
		assert_int_equal(rig->monitor.counters[i].missed_ns, 0);
	}
}

static void starting_selects_resets_and_enables_and_stopping_restores(void **state)
{
	/* Running with other events and interrupts, reserved bits set, and overflows pending. */
	struct rig rig = { .model = model_new(0x821f770f) };

	assert_int_equal(start(&rig, 2), 0);
	assert_int_equal(rig.model.control, 0x9105000f);
	assert_memory_equal(rig.model.counters, (uint32_t[3]){}, sizeof(rig.model.counters));

	count(&rig, 7);
	assert_exact(&rig);
	hermon_monitor_stop(&rig.monitor);
	assert_int_equal(rig.model.control, 0x821f070f);
	assert_int_equal(rig.model.counters[1], 7);
}

static void one_event_leaves_the_last_counter_alone(void **state)
{
	struct rig rig = { .model = model_new(0x4000) };

	assert_int_equal(start(&rig, 1), 0);
	count(&rig, 1);
	assert_int_equal(rig.model.control, 0x00054003);
	assert_int_equal(rig.model.counters[2], 333);
}

static void a_poll_writes_nothing_unless_a_flag_is_set(void **state)
{
	struct rig rig = { .model = model_new(0) };

	assert_int_equal(start(&rig, 2), 0);
	rig.model.n_writes = 0;
	count(&rig, 1000);
	assert_int_equal(rig.model.n_writes, 0);
}

static void an_overflow_that_ends_above_where_it_began_is_seen_by_its_flag(void **state)
{
	struct rig rig = { .model = model_new(0) };

	assert_int_equal(start(&rig, 2), 0);
	count(&rig, 0x10000000);
	assert_int_equal(count(&rig, UINT64_C(0x100000005))->total, UINT64_C(0x110000005));
	assert_int_equal(rig.model.control & MODEL_FLAGS, 0);
	assert_exact(&rig);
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
		struct rig rig = { .model = model_new(0) };
		uint64_t least[3];

		assert_int_equal(start(&rig, 2), 0);
		for (size_t i = 0; i < 3; i++)
			model_count(&rig.model, i, 0xf0000000);
		poll_after(&rig, POLL_NS);
		for (size_t i = 0; i < 3; i++) {
			model_count(&rig.model, i, 0x10000000 - left[i]);
			rig.model.steps[i] = 1;
		}

		for (size_t round = 0; round < 4; round++) {
			memcpy(least, rig.model.truth, sizeof(least));
			poll_after(&rig, POLL_NS);
			for (size_t i = 0; i < 3; i++)
				assert_in_range(rig.monitor.counters[i].total, least[i],
				                rig.model.truth[i]);
		}
		memset(rig.model.steps, 0, sizeof(rig.model.steps));
		poll_after(&rig, POLL_NS);
		assert_exact(&rig);
	}
}

static void totals_stay_exact_through_thousands_of_overflows(void **state)
{
	struct rig rig = { .model = model_new(0) };
	uint64_t seed = 1;

	assert_int_equal(start(&rig, 2), 0);
	for (size_t round = 0; round < 100000; round++) {
		for (size_t i = 0; i < 3; i++) {
			model_count(&rig.model, i, random_below(&seed, 1U << 30));
			rig.model.steps[i] = (uint32_t)random_below(&seed, 1U << 26);
		}
		poll_after(&rig, POLL_NS);
	}
	memset(rig.model.steps, 0, sizeof(rig.model.steps));
	poll_after(&rig, POLL_NS);
	assert_exact(&rig);
	assert_true(rig.model.truth[0] >> 32 > 10000);
}

static void an_overflow_in_a_long_gap_is_doubted(void **state)
{
	struct rig rig = { .model = model_new(0) };

	assert_int_equal(start(&rig, 2), 0);
	count(&rig, 0x10000000);
	model_count(&rig.model, 1, UINT64_C(2) << 32);
	poll_after(&rig, 5 * NS_PER_S);
	assert_int_equal(rig.monitor.counters[1].missed_ns, 5 * NS_PER_S);
	assert_contains(rig.monitor.counters[1].missed_cause, "twice");
	assert_int_equal(rig.monitor.counters[2].missed_ns, 0);
}

static void a_counter_of_24_bits_is_not_taken_for_one_of_32(void **state)
{
	struct rig rig = { .model = model_new(0) };

	rig.model.maximum = 0xffffff;
	assert_int_equal(start(&rig, 2), 0);
	count(&rig, 0xfffff0);
	assert_int_equal(count(&rig, 0x20)->total, 0x1000010);
	assert_contains(rig.monitor.counters[1].missed_cause, "24 bits");
}

static void a_flag_that_does_not_clear_is_counted_once(void **state)
{
	struct rig rig = { .model = model_new(0) };

	assert_int_equal(start(&rig, 2), 0);
	rig.model.stuck_flags = MODEL_FLAGS;
	for (size_t i = 0; i < 10; i++)
		assert_int_equal(count(&rig, 0x50000000)->total, (i + 1) * UINT64_C(0x50000000));
	assert_contains(rig.monitor.counters[1].missed_cause, "does not clear");
}

static void a_reset_by_someone_else_lowers_no_total(void **state)
{
	struct rig rig = { .model = model_new(0) };

	assert_int_equal(start(&rig, 2), 0);
	count(&rig, 1000);
	rig.model.counters[1] = 0;
	assert_int_equal(count(&rig, 5)->total, 1005);
	assert_contains(rig.monitor.counters[1].missed_cause, "reset");
}

static void a_block_that_someone_else_has_programmed_is_left_to_them(void **state)
{
	struct rig rig = { .model = model_new(0) };

	assert_int_equal(start(&rig, 2), 0);
	count(&rig, 1000);
	rig.model.control = 0x01022007;
	assert_int_equal(count(&rig, 5)->total, 1000);
	assert_contains(rig.monitor.fault, "another program");
	hermon_monitor_stop(&rig.monitor);
	assert_int_equal(rig.model.control, 0x01022007);
}

static void all_ones_are_no_count_and_get_no_write(void **state)
{
	struct rig rig = { .model = model_new(0) };

	assert_int_equal(start(&rig, 2), 0);
	count(&rig, 1000);
	rig.model.dead = true;
	rig.model.n_writes = 0;
	assert_int_equal(count(&rig, 5)->total, 1000);
	assert_contains(rig.monitor.fault, "all ones");
	hermon_monitor_stop(&rig.monitor);
	assert_int_equal(start(&rig, 2), -ENODEV);
	assert_int_equal(rig.model.n_writes, 0);
}

static void a_word_that_does_not_hold_its_settings_is_put_back(void **state)
{
	struct rig rig = { .model = model_new(0x00020000) };

	rig.model.read_only = 0x1f000000;
	assert_int_equal(start(&rig, 2), -EIO);
	assert_contains(rig.error.message, "no monitor block");
	assert_int_equal(rig.model.control, 0x00020000);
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
		cmocka_unit_test(an_overflow_in_a_long_gap_is_doubted),
		cmocka_unit_test(a_counter_of_24_bits_is_not_taken_for_one_of_32),
		cmocka_unit_test(a_flag_that_does_not_clear_is_counted_once),
		cmocka_unit_test(a_reset_by_someone_else_lowers_no_total),
		cmocka_unit_test(a_block_that_someone_else_has_programmed_is_left_to_them),
		cmocka_unit_test(all_ones_are_no_count_and_get_no_write),
		cmocka_unit_test(a_word_that_does_not_hold_its_settings_is_put_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
