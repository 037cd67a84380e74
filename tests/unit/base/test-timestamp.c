/* Times and ranges. The expected seconds are those of date(1): TZ=... date -d '...' +%s. */
#include "tests/unit/support.h"

#include "lib/base/timestamp.h"

/* Rules in place of names, so that no zone files are needed. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
/* Its clocks go from 00:00 to 01:00. */
#define HAVANA "CST5CDT,M3.2.0/0,M11.1.0/1"

/* 2024-11-05 09:30:00 in Berlin. */
#define NOW_S UINT64_C(1730795400)
#define NOW_NS (NOW_S * NS_PER_S)

static int use_berlin(void **state)
{
	return setenv("TZ", BERLIN, true);
}

static uint64_t parse_ns(const char *text)
{
	struct pmud_error error;
	uint64_t ns = 0;

	require(timestamp_parse(text, NOW_NS, &ns, &error) == 0, "%s", error.message);
	return ns;
}

static void assert_time(const char *text, uint64_t seconds)
{
	require(parse_ns(text) == seconds * NS_PER_S, "'%s' is %" PRIu64, text, parse_ns(text));
}

static void assert_refused(const char *text, const char *cause)
{
	struct pmud_error error;
	uint64_t from_ns = 0;
	uint64_t to_ns = 0;
	const int r = strstr(text, "..")
	                      ? timestamp_parse_range(text, NOW_NS, &from_ns, &to_ns, &error)
	                      : timestamp_parse(text, NOW_NS, &from_ns, &error);

	require(r < 0, "'%s' is taken", text);
	assert_contains(error.message, cause);
}

static void a_span_is_so_long_ago(void **state)
{
	assert_time("5min", NOW_S - 300);
	assert_time("-1h 30min", NOW_S - 5400);
	assert_time("2 days ago", NOW_S - 172800);
	assert_time("3600", NOW_S - 3600);
	assert_time("1500s", NOW_S - 1500);
	assert_time("now", NOW_S);
}

static void dates_and_times_are_local(void **state)
{
	assert_time("09:00", NOW_S - 1800);
	assert_time("9:29:59", NOW_S - 1);
	assert_time("today", 1730761200);
	assert_time("yesterday", 1730674800);
	assert_time("yesterday 23:15", 1730758500);
	assert_time("2024-07-01", 1719784800);
	assert_time("2024-07-01 12:00", 1719828000);
	assert_time("2024-07-01T12:00:07", 1719828007);
	assert_time("2024-02-29 00:00", 1709161200);
}

static void a_time_may_name_its_zone(void **state)
{
	assert_time("2024-07-01 12:00 UTC", 1719835200);
	assert_time("2024-07-01T12:00:00Z", 1719835200);
	assert_time("2024-07-01T12:00:00-04:30", 1719851400);
	assert_time("2024-07-01 12:00 +0200", 1719828000);
}

static void fractions_of_a_second_are_exact(void **state)
{
	assert_int_equal(parse_ns("@1719828000.123456789"), UINT64_C(1719828000123456789));
	assert_int_equal(parse_ns("2024-07-01 12:00:00.25"), UINT64_C(1719828000250000000));
}

static void the_future_is_refused(void **state)
{
	assert_refused("23:00", "in the future: it is now 2024-11-05 09:30:00");
	assert_refused("23:00", "'yesterday 23:00'");
	assert_refused("2024-11-06", "in the future");
	assert_refused("@99999999999999999999999", "in the future");
	assert_refused("+5min", "in the future");
	assert_time("@1730795401", NOW_S);
}

static void a_time_that_came_twice_needs_its_offset(void **state)
{
	assert_refused("2024-10-27 02:30", "ambiguous");
	assert_refused("2024-10-27 02:30", "'2024-10-27 02:30 +02:00' for the first");
	assert_time("2024-10-27 02:30 +02:00", 1729989000);
	assert_time("2024-10-27 02:30 +01:00", 1729992600);
	assert_time("2024-10-27 01:59:59", 1729987199);
	assert_time("2024-10-27 03:00", 1729994400);
}

static void a_time_that_was_skipped_is_refused(void **state)
{
	assert_refused("2024-03-31 02:30", "does not exist");
	assert_time("2024-03-31 03:00", 1711846800);
}

static void a_day_without_midnight_starts_at_its_first_moment(void **state)
{
	setenv("TZ", HAVANA, true);
	assert_time("2024-03-10", 1710046800);
	assert_time("2024-11-03", 1730606400);
}

static void doubtful_text_is_refused(void **state)
{
	static const char *const texts[] = { "",         "soon",     "9:5",       "@",
		                             "@-1",      "@1x",      "2024-07",   "12:00 CEST",
		                             "12:00 +2", "1.7.2024", "yesterdays" };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_refused(texts[i], "is not a time");
	assert_refused("2023-02-29", "no such date");
	assert_refused("2024-13-01", "no such date");
	assert_refused("08:60", "no such date or time");
	assert_refused("yesterday 24:00", "no such date or time");
	assert_refused("1969-07-20", "before 1970");
}

static void a_range_runs_forward_and_may_end_now(void **state)
{
	uint64_t from_ns = 0;
	uint64_t to_ns = 0;

	assert_int_equal(timestamp_parse_range("2h..09:00", NOW_NS, &from_ns, &to_ns, NULL), 0);
	assert_int_equal(from_ns, NOW_NS - 7200 * NS_PER_S);
	assert_int_equal(to_ns, NOW_NS - 1800 * NS_PER_S);
	assert_int_equal(timestamp_parse_range("@5.5..", NOW_NS, &from_ns, &to_ns, NULL), 0);
	assert_int_equal(from_ns, 5500 * NS_PER_MS);
	assert_int_equal(to_ns, NOW_NS);
	assert_refused("1h..2h", "reversed");
	assert_refused("1h..60min", "empty");
	assert_refused("..1h", "not a range");
}

static void what_is_formatted_parses_again(void **state)
{
	for (uint64_t seconds = 1729980000; seconds < 1730000000; seconds += 599) {
		assert_time(timestamp_format(seconds * NS_PER_S).text, seconds);
		assert_time(timestamp_format_rfc3339(seconds * NS_PER_S).text, seconds);
	}
	assert_string_equal(timestamp_format_range(NOW_NS - NS_PER_S, NOW_NS - 50).text,
	                    "2024-11-05 09:29:59 to 09:30:00");
}

#define TEST(name) cmocka_unit_test_setup(name, use_berlin)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_span_is_so_long_ago),
		TEST(dates_and_times_are_local),
		TEST(a_time_may_name_its_zone),
		TEST(fractions_of_a_second_are_exact),
		TEST(the_future_is_refused),
		TEST(a_time_that_came_twice_needs_its_offset),
		TEST(a_time_that_was_skipped_is_refused),
		TEST(a_day_without_midnight_starts_at_its_first_moment),
		TEST(doubtful_text_is_refused),
		TEST(a_range_runs_forward_and_may_end_now),
		TEST(what_is_formatted_parses_again),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
