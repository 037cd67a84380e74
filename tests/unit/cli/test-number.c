/* Numbers as pmuctl prints them for people. */
#include "tests/unit/support.h"

#include "cli/common/number.h"

#define assert_text(number, expected)                     \
	do {                                              \
		const struct number_text made = (number); \
		assert_string_equal(made.text, expected); \
	} while (0)

static void an_exact_number_has_its_digits_in_threes(void **state)
{
	assert_text(number_exact(0), "0");
	assert_text(number_exact(999), "999");
	assert_text(number_exact(1000), "1,000");
	assert_text(number_exact(UINT64_MAX), "18,446,744,073,709,551,615");
}

static void only_one_of_a_thing_is_singular(void **state)
{
	assert_text(number_of(0, "sample"), "0 samples");
	assert_text(number_of(1, "sample"), "1 sample");
	assert_text(number_of(1001, "counted cgroup"), "1,001 counted cgroups");
}

static void a_short_number_keeps_three_digits(void **state)
{
	assert_text(number_short(0), "0");
	assert_text(number_short(7), "7");
	assert_text(number_short(0.7341), "0.734");
	assert_text(number_short(12.54), "12.5");
	assert_text(number_short(-1234567), "-1.23M");
}

static void rounding_up_carries_into_the_next_step(void **state)
{
	assert_text(number_short(9.996), "10.0");
	assert_text(number_short(999.4), "999");
	assert_text(number_short(999.7), "1.00k");
	assert_text(number_duration(999.7e6), "1.00 s");
}

static void a_duration_stops_at_seconds(void **state)
{
	assert_text(number_duration(850), "850 ns");
	assert_text(number_duration(12.3e6), "12.3 ms");
	assert_text(number_duration(86400e9), "86400 s");
}

static void a_span_has_its_two_largest_units(void **state)
{
	assert_text(number_span(250e6), "250ms");
	assert_text(number_span(1.5e9), "1.5s");
	assert_text(number_span(10.003e9), "10s");
	assert_text(number_span(59.9e9), "1min");
	assert_text(number_span(5400e9), "1h 30min");
	assert_text(number_span(7 * 86400e9), "7d");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_exact_number_has_its_digits_in_threes),
		cmocka_unit_test(only_one_of_a_thing_is_singular),
		cmocka_unit_test(a_short_number_keeps_three_digits),
		cmocka_unit_test(rounding_up_carries_into_the_next_step),
		cmocka_unit_test(a_duration_stops_at_seconds),
		cmocka_unit_test(a_span_has_its_two_largest_units),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
