/* Starting, draining and stopping runtime instrumentation, against a stand-in. */
#include "tests/unit/support.h"

#include "lib/s390/ri-control.h"
#include "ri-model.h"

enum {
	SIZE = 8192,
	GROUPS = SIZE / MODEL_GROUP_SIZE
};

static _Alignas(4096) uint8_t buffer[SIZE];
static _Alignas(4096) uint8_t other_buffer[SIZE];
static uint8_t out[SIZE];
static struct ri_cpu cpu;
static struct pmud_error error;
static size_t size;

static int start(enum pmud_ri_mode mode, uint64_t scaling_factor)
{
	return ri_control_start(&cpu, buffer, SIZE, mode, scaling_factor, &error);
}

static int drain(size_t capacity)
{
	return ri_control_drain(&cpu, buffer, out, capacity, &size, &error);
}

static int stop(void)
{
	return ri_control_stop(&cpu, buffer, &size, &error);
}

static void assert_counts_up(const uint8_t *bytes, size_t groups, size_t first_group)
{
	assert_int_equal(size, groups * MODEL_GROUP_SIZE);
	for (size_t i = 0; i < size; i++)
		assert_int_equal(bytes[i], (uint8_t)(first_group * MODEL_GROUP_SIZE + i));
}

static void starting_sets_the_buffer_and_the_mode_before_it_turns_on(void **state)
{
	/* The mode is bits 32 to 35 from the top, and bit 36 allows RINEXT. */
	static const uint64_t flags[] = { 0, 0x10000000, 0x28000000 };

	for (size_t mode = 0; mode < ARRAY_SIZE(flags); mode++) {
		const uintptr_t origin = (uintptr_t)buffer;
		const uint64_t expected[8] = {
			origin, origin, origin + SIZE - 1, MODEL_DEFAULT_FLAGS | flags[mode],
			0,      5000
		};

		cpu = ri_model_init();
		assert_int_equal(start(mode, 5000), 0);
		assert_string_equal(model.steps, "-SM+");
		assert_memory_equal(model.words, expected, sizeof(expected));
		assert_true(model.is_on);
	}
}

static void every_byte_is_handed_over_once_and_in_order(void **state)
{
	cpu = ri_model_init();
	assert_int_equal(start(PMUD_RI_MODE_CYCLES, 0), 0);
	assert_int_equal(drain(0), 0);
	assert_int_equal(size, 0);
	ri_model_run(3);
	assert_int_equal(drain(SIZE), 0);
	assert_counts_up(out, 3, 0);
	ri_model_run(GROUPS - 1);
	assert_int_equal(drain(SIZE), 0);
	assert_counts_up(out, GROUPS - 1, 3);
	ri_model_run(5);
	assert_int_equal(stop(), 0);
	assert_counts_up(buffer, 5, GROUPS + 2);
	assert_string_equal(model.steps, "-SM+-M+-M+-M+-E");
	assert_false(model.is_on);
	assert_int_equal(start(PMUD_RI_MODE_CYCLES, 0), 0);
}

static void a_full_buffer_is_reported_and_recording_goes_on(void **state)
{
	cpu = ri_model_init();
	assert_int_equal(start(PMUD_RI_MODE_INSTRUCTIONS, 0), 0);
	ri_model_run(GROUPS + 10);
	assert_int_equal(drain(SIZE), 1);
	assert_counts_up(out, GROUPS, 0);
	ri_model_run(GROUPS + 10);
	assert_int_equal(stop(), 1);
	assert_counts_up(buffer, GROUPS, GROUPS);
}

static void too_little_room_loses_nothing(void **state)
{
	cpu = ri_model_init();
	assert_int_equal(start(PMUD_RI_MODE_CYCLES, 0), 0);
	ri_model_run(2);
	assert_int_equal(drain(63), -ENOBUFS);
	assert_int_equal(size, 64);
	ri_model_run(1);
	assert_int_equal(drain(96), 0);
	assert_counts_up(out, 3, 0);
}

static void a_bad_request_never_reaches_the_processor(void **state)
{
	cpu = ri_model_init();
	assert_int_equal(ri_control_start(&cpu, NULL, SIZE, 0, 0, NULL), -EINVAL);
	assert_int_equal(ri_control_start(&cpu, buffer + 32, 4096, 0, 0, NULL), -EINVAL);
	assert_int_equal(ri_control_start(&cpu, buffer, 4097, 0, 0, NULL), -EINVAL);
	assert_int_equal(ri_control_start(&cpu, buffer, 0, 0, 0, NULL), -EINVAL);
	assert_int_equal(ri_control_start(&cpu, buffer, SIZE_MAX - 4095, 0, 0, NULL), -EINVAL);
	assert_int_equal(start(3, 0), -EINVAL);
	assert_string_equal(model.steps, "");
}

static void someone_elses_block_is_left_as_it_was(void **state)
{
	for (int is_on = 0; is_on <= 1; is_on++) {
		cpu = ri_model_init();
		assert_int_equal(ri_control_start(&cpu, other_buffer, SIZE, 0, 0, NULL), 0);
		ri_model_run(2);
		model.is_on = is_on;

		const struct ri_model before = model;

		assert_int_equal(start(PMUD_RI_MODE_CYCLES, 0), -EBUSY);
		assert_int_equal(drain(SIZE), -ESRCH);
		assert_int_equal(stop(), -ESRCH);
		assert_memory_equal(model.words, before.words, sizeof(before.words));
		assert_int_equal(model.is_on, is_on);
	}
}

static void a_thread_that_never_started_has_nothing_to_drain_or_stop(void **state)
{
	cpu = ri_model_init();
	assert_int_equal(drain(SIZE), -ESRCH);
	assert_int_equal(stop(), -ESRCH);
	assert_int_equal(size, 0);
}

static void a_setting_that_is_passed_over_fails_the_start_and_frees_the_block(void **state)
{
	cpu = ri_model_init();
	model.keeps_scaling_factor = true;
	assert_int_equal(start(PMUD_RI_MODE_CYCLES, 0x100), -EIO);
	assert_contains(error.message, "scaling_factor=0x100");
	assert_string_equal(model.steps, "-SME");
	assert_int_equal(start(PMUD_RI_MODE_CYCLES, 0), 0);
}

static void each_refusal_to_turn_on_is_explained(void **state)
{
	cpu = ri_model_init();
	model.turn_on_result = 2;
	assert_int_equal(start(PMUD_RI_MODE_CYCLES, 0), -EIO);
	assert_contains(error.message, "user mode");
	assert_string_equal(model.steps, "-SM+E");

	model.turn_on_result = 0;
	assert_int_equal(start(PMUD_RI_MODE_CYCLES, 0), 0);
	ri_model_run(2);
	model.turn_on_result = 3;
	assert_int_equal(drain(SIZE), -EIO);
	assert_contains(error.message, "invalid");
	assert_counts_up(out, 2, 0);
	assert_int_equal(stop(), 0);
}

static void a_failed_system_call_ends_the_sequence(void **state)
{
	static const int results[][2] = { { -ENOSYS, -EOPNOTSUPP },
		                          { -EOPNOTSUPP, -EOPNOTSUPP },
		                          { -ENOMEM, -ENOMEM },
		                          { -EPERM, -EPERM } };

	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		cpu = ri_model_init();
		model.command_result = results[i][0];
		assert_int_equal(start(PMUD_RI_MODE_CYCLES, 0), results[i][1]);
		assert_string_equal(model.steps, "-S");
	}
}

static void without_the_facility_no_instruction_runs(void **state)
{
	cpu = ri_model_init();
	model.lacks_facility = true;
	assert_int_equal(start(PMUD_RI_MODE_CYCLES, 0), -EOPNOTSUPP);
	assert_int_equal(drain(SIZE), -EOPNOTSUPP);
	assert_int_equal(stop(), -EOPNOTSUPP);
}

/* With no stand-in, so that a SIGILL would fail the test. */
static void this_host_records_or_says_that_it_cannot(void **state)
{
	const int expected = ri_host_cpu.has_facility() ? 0 : -EOPNOTSUPP;

	assert_int_equal(pmud_ri_start(buffer, SIZE, PMUD_RI_MODE_DIRECTED, 0, &error), expected);
	assert_int_equal(pmud_ri_drain(buffer, out, SIZE, &size, &error), expected);
	assert_int_equal(pmud_ri_stop(buffer, &size, &error), expected);
	if (expected < 0)
		assert_contains(error.message, "not supported");
#ifdef __s390x__
	assert_false(ri_host_cpu.is_on());
	assert_int_equal(ri_host_cpu.command(RI_COMMAND_STOP) == 0, expected == 0);
#endif
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(this_host_records_or_says_that_it_cannot),
		cmocka_unit_test(starting_sets_the_buffer_and_the_mode_before_it_turns_on),
		cmocka_unit_test(every_byte_is_handed_over_once_and_in_order),
		cmocka_unit_test(a_full_buffer_is_reported_and_recording_goes_on),
		cmocka_unit_test(too_little_room_loses_nothing),
		cmocka_unit_test(a_bad_request_never_reaches_the_processor),
		cmocka_unit_test(someone_elses_block_is_left_as_it_was),
		cmocka_unit_test(a_thread_that_never_started_has_nothing_to_drain_or_stop),
		cmocka_unit_test(a_setting_that_is_passed_over_fails_the_start_and_frees_the_block),
		cmocka_unit_test(each_refusal_to_turn_on_is_explained),
		cmocka_unit_test(a_failed_system_call_ends_the_sequence),
		cmocka_unit_test(without_the_facility_no_instruction_runs),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
