/* Reports are drawn from known distributions, with fixed seeds, and summed as lib/report does. */
#include "tests/unit/support.h"

#include "cli/common/member.h"
#include "cli/diff/report-diff.h"
#include "lib/client/varlink.h"
#include "lib/report/hist.h"

enum {
	FUNCTIONS = 200,
	PERIOD = 1000000
};

enum periods {
	PERIODS_EQUAL,
	/* From 1 to 4,096 times as long, as when page faults are sampled by frequency. */
	PERIODS_WILD,
	/* One sample in 50 of one function is 1,000 times as long. */
	PERIODS_RARELY_LONG,
};

/* Function i has the weight 1 / (i + 1), as in a real profile. */
struct made_workload {
	size_t samples;
	double seconds;
	enum periods periods;
	/* The weight of this function is multiplied by 1 + boost. */
	size_t boosted;
	double boost;
};

static uint64_t draw_period(uint64_t *seed, enum periods periods, size_t function)
{
	if (periods == PERIODS_WILD)
		return (uint64_t)PERIOD << random_below(seed, 13);
	if (periods == PERIODS_RARELY_LONG && function == 3 && random_below(seed, 50) == 0)
		return UINT64_C(1000) * PERIOD;
	return PERIOD;
}

static void draw_samples(const struct made_workload *workload, uint64_t *seed,
                         struct hist_stat *rows)
{
	double bounds[FUNCTIONS];
	double sum = 0;

	for (size_t i = 0; i < FUNCTIONS; i++) {
		sum += (1 + (i == workload->boosted ? workload->boost : 0)) / (double)(i + 1);
		bounds[i] = sum;
	}
	for (size_t n = 0; n < workload->samples; n++) {
		const double point = sum * (double)random_below(seed, 1 << 30) / (1 << 30);
		size_t i = 0;

		while (bounds[i] < point)
			i++;

		const uint64_t period = draw_period(seed, workload->periods, i);

		rows[i].samples++;
		rows[i].events += period;
		rows[i].squares += (double)period * (double)period;
	}
}

static json_t *draw_report(const struct made_workload *workload, uint64_t *seed)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	struct hist_stat rows[FUNCTIONS] = {};
	struct hist_stat all = {};

	draw_samples(workload, seed, rows);
	json_begin_object(&out, NULL);
	json_begin_array(&out, "symbols");
	for (size_t i = 0; i < FUNCTIONS; i++) {
		char name[16];

		if (rows[i].samples == 0)
			continue;
		snprintf(name, sizeof(name), "f%zu", i);
		json_begin_object(&out, NULL);
		json_write_string(&out, "symbol", name);
		hist_stat_write(&rows[i], &out);
		hist_stat_write_effective(&rows[i], &out);
		json_end_object(&out);
		hist_stat_merge(&all, &rows[i]);
	}
	json_end_array(&out);
	hist_stat_write(&all, &out);
	json_write_count(&out, "durationNs", (uint64_t)(workload->seconds * 1e9));
	json_end_object(&out);
	return json_loads(buffer_text(&out), 0, NULL);
}

static json_t *diff_of(struct made_workload before, struct made_workload after, uint64_t seed)
{
	_cleanup_json_ json_t *first = draw_report(&before, &seed);
	_cleanup_json_ json_t *second = draw_report(&after, &seed);
	json_t *diff = report_diff(SAMPLE_STACKS, first, second, 0);

	require(diff, "out of memory");
	return diff;
}

static void the_same_workload_shows_no_change(void **state)
{
	static const size_t sizes[][2] = {
		{ 190, 190 }, { 2000, 2000 }, { 30, 6000 }, { 6000, 300 }
	};

	for (enum periods periods = 0; periods <= PERIODS_RARELY_LONG; periods++) {
		for (uint64_t seed = 0; seed < 100; seed++) {
			const size_t *n = sizes[seed % ARRAY_SIZE(sizes)];
			const struct made_workload before = { n[0], (double)n[0],
				                              .periods = periods };
			const struct made_workload after = { n[1], (double)n[1],
				                             .periods = periods };
			_cleanup_json_ json_t *diff = diff_of(before, after, seed);

			require(member_size(diff, "symbols") + member_size(diff, "rates") == 0 &&
			                member_is(diff, "work", "same"),
			        "periods %d, seed %" PRIu64 ": %s", periods, seed,
			        json_dumps(diff, 0));
		}
	}
}

/* The harmonic number of 200 is 5.878, so f9 goes from 0.1 / 5.878 to 0.5 / 6.278. */
static void a_function_that_grew_comes_first(void **state)
{
	for (uint64_t seed = 0; seed < 40; seed++) {
		const struct made_workload before = { 5878, .seconds = 100 };
		const struct made_workload after = { 1570, 25, .boosted = 9, .boost = 4 };
		_cleanup_json_ json_t *diff = diff_of(before, after, seed);
		const json_t *first = member_item(diff, "symbols", 0);

		assert_string_equal(member_string(first, "symbol"), "f9");
		assert_string_equal(member_string(first, "work"), "more");
		assert_float_equal(member_number(first, "before"), 0.017, 0.007);
		assert_float_equal(member_number(first, "after"), 0.080, 0.025);
	}
}

static void a_change_is_found_among_unequal_periods(void **state)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		const struct made_workload before = { 4000, 100, .periods = PERIODS_WILD };
		const struct made_workload after = { 4000, 100, PERIODS_WILD, .boosted = 9,
			                             .boost = 14 };
		_cleanup_json_ json_t *diff = diff_of(before, after, seed);

		assert_string_equal(member_string(member_item(diff, "symbols", 0), "symbol"), "f9");
	}
}

static void more_of_the_same_work_changes_no_share(void **state)
{
	_cleanup_json_ json_t *diff = diff_of((struct made_workload){ 4000, .seconds = 100 },
	                                      (struct made_workload){ 4000, .seconds = 50 }, 1);

	assert_string_equal(member_string(diff, "work"), "more");
	assert_int_equal(member_size(diff, "symbols"), 0);
	assert_string_equal(member_string(member_item(diff, "rates", 0), "symbol"), "f0");
}

/* f9 adds as much work as all the others do together, which halves their shares. */
static void a_share_that_fell_only_because_another_rose_is_told_apart(void **state)
{
	_cleanup_json_ json_t *diff =
		diff_of((struct made_workload){ 5000, .seconds = 100 },
	                (struct made_workload){ 10000, 100, .boosted = 9, .boost = 58.78 }, 1);
	const json_t *second = member_item(diff, "symbols", 1);

	assert_string_equal(member_string(member_item(diff, "symbols", 0), "symbol"), "f9");
	assert_string_equal(member_string(second, "symbol"), "f0");
	assert_string_equal(member_string(second, "work"), "same");
}

static void work_that_began_from_nothing_is_listed_by_its_rate(void **state)
{
	_cleanup_json_ json_t *diff = diff_of((struct made_workload){ 0, .seconds = 60 },
	                                      (struct made_workload){ 1000, .seconds = 60 }, 1);

	assert_string_equal(member_string(diff, "work"), "more");
	assert_string_equal(member_string(member_item(diff, "rates", 0), "symbol"), "f0");
	assert_true(json_is_null(json_object_get(diff, "detectable")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_same_workload_shows_no_change),
		cmocka_unit_test(a_function_that_grew_comes_first),
		cmocka_unit_test(a_change_is_found_among_unequal_periods),
		cmocka_unit_test(more_of_the_same_work_changes_no_share),
		cmocka_unit_test(a_share_that_fell_only_because_another_rose_is_told_apart),
		cmocka_unit_test(work_that_began_from_nothing_is_listed_by_its_rate),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
