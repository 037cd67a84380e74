/* Spans of time, as systemd.time(7) writes them. */
#include "tests/unit/support.h"

#include "lib/base/duration.h"

static uint64_t parse_ms(const char *text)
{
	struct pmud_error error;
	uint64_t ns = 0;

	require(duration_parse(text, &ns, &error) == 0, "%s", error.message);
	assert_int_equal(ns % 1000000, 0);
	return ns / 1000000;
}

static void each_unit_has_its_length(void **state)
{
	assert_int_equal(parse_ms("500ms"), 500);
	assert_int_equal(parse_ms("1.5s"), 1500);
	assert_int_equal(parse_ms("5min"), 300000);
	assert_int_equal(parse_ms("5m"), 300000);
	assert_int_equal(parse_ms(" 2 Hours "), 7200000);
	assert_int_equal(parse_ms("1d"), 86400000);
}

static void a_bare_number_is_seconds(void **state)
{
	assert_int_equal(parse_ms("30"), 30000);
	assert_int_equal(parse_ms(".1"), 100);
	assert_int_equal(parse_ms("0"), 0);
}

static void parts_add_up(void **state)
{
	assert_int_equal(parse_ms("1h 30min"), 5400000);
	assert_int_equal(parse_ms("1min1s1ms"), 61001);
}

static void doubtful_text_is_refused(void **state)
{
	static const char *const texts[] = { "",     "s",       "-1s", "1,5s",   "1 000", "0 500",
		                             "0s 5", "1min 30", "5x",  "1.2.3s", "nan",   "inf" };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		uint64_t ns = 0;

		require(duration_parse(texts[i], &ns, NULL) == -EINVAL, "'%s' is taken", texts[i]);
	}
}

static void more_than_a_year_is_refused(void **state)
{
	uint64_t ns = 0;

	assert_int_equal(parse_ms("365d"), UINT64_C(31536000000));
	assert_int_equal(duration_parse("365d 1s", &ns, NULL), -ERANGE);
	assert_int_equal(duration_parse("99999999999999999999999d", &ns, NULL), -ERANGE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_unit_has_its_length),
		cmocka_unit_test(a_bare_number_is_seconds),
		cmocka_unit_test(parts_add_up),
		cmocka_unit_test(doubtful_text_is_refused),
		cmocka_unit_test(more_than_a_year_is_refused),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
