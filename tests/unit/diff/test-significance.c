/* How often the tests raise a false alarm, in seeded trials, and that they miss no real change. */
#include "tests/unit/support.h"

#include "cli/diff/significance.h"

#include <math.h>

enum {
	TRIALS = 4000,
	INTERVALS_MAX = 32
};

static double random_fraction(uint64_t *seed)
{
	return ((double)random_below(seed, 1 << 30) + 0.5) / (1 << 30);
}

static double random_normal(uint64_t *seed)
{
	const double radius = sqrt(-2 * log(random_fraction(seed)));

	return radius * cos(2 * M_PI * random_fraction(seed));
}

/* Values with a standard deviation of 10, each of which has that correlation with the one before.
 */
static struct measured_side draw_side(struct interval_value *values, size_t count, double mean,
                                      double correlation, uint64_t *seed)
{
	double deviation = random_normal(seed);

	for (size_t i = 0; i < count; i++) {
		deviation = correlation * deviation +
		            sqrt(1 - correlation * correlation) * random_normal(seed);
		values[i] = (struct interval_value){ mean + 10 * deviation, 10 };
	}
	return (struct measured_side){ values, .count = count };
}

/* The part of the trials whose p-value is below 0.01. */
static double alarms(size_t n_before, size_t n_after, double correlation, double shift)
{
	struct interval_value values[N_SIDES][INTERVALS_MAX];
	uint64_t seed = 1;
	double count = 0;

	for (size_t i = 0; i < TRIALS; i++) {
		struct measured_side sides[N_SIDES];

		sides[0] = draw_side(values[0], n_before, 100, correlation, &seed);
		sides[1] = draw_side(values[1], n_after, 100 + shift, correlation, &seed);
		count += significance_of_means(sides) < 0.01;
	}
	return count / TRIALS;
}

static void means_that_are_equal_raise_no_more_alarms_than_stated(void **state)
{
	static const struct {
		size_t n_before;
		size_t n_after;
		double correlation;
	} cases[] = { { 3, 3, 0 },  { 6, 6, 0 },     { 32, 32, 0 },
		      { 32, 3, 0 }, { 32, 32, 0.7 }, { 32, 4, 0.7 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const double rate =
			alarms(cases[i].n_before, cases[i].n_after, cases[i].correlation, 0);

		/* Three standard errors above 0.01. */
		require(rate < 0.015, "case %zu: %g", i, rate);
	}
}

static void means_that_differ_are_found(void **state)
{
	assert_true(alarms(32, 32, 0, 20) > 0.98);
	assert_true(alarms(6, 6, 0, 40) > 0.98);
	assert_true(alarms(32, 3, 0, 50) > 0.98);
}

/* Fisher's exact test: all ten of the part's samples fall on one side with 2 *
 * (100!190!)/(90!200!). */
static void a_p_value_of_shares_is_near_the_exact_one(void **state)
{
	const struct sampled_side sides[N_SIDES] = {
		{ .part = {}, .whole = { 100, 100, 100 } },
		{ .part = { 10, 10, 10 }, .whole = { 100, 100, 100 } },
	};
	const double exact = 2 * exp(lgamma(101) + lgamma(191) - lgamma(91) - lgamma(201));

	assert_in_range(100 * significance_of_shares(sides) / exact, 50, 200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(means_that_are_equal_raise_no_more_alarms_than_stated),
		cmocka_unit_test(means_that_differ_are_found),
		cmocka_unit_test(a_p_value_of_shares_is_near_the_exact_one),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
