#include "cli/diff/significance.h"

#include "lib/base/array.h"

#include <math.h>

/* Fewer intervals than this say nothing of how much each depends on the one before. */
enum {
	CORRELATION_INTERVALS_MIN = 8
};

const char *const diff_side_names[N_SIDES] = { "before", "after" };

/* The two-sided p-value of a statistic that is the square of a standard normal one. */
static double p_value(double statistic)
{
	return statistic > 0 ? erfc(sqrt(statistic / 2)) : 1;
}

/* The period that the samples would have to have, all alike, to give the same variance. */
static double typical_period(struct period_sums sums)
{
	return sums.events > 0 ? sums.squares / sums.events : 0;
}

static double mean_period(struct period_sums sums)
{
	return sums.events / MAX(sums.samples, 1);
}

/*
 * How many events count as one independent observation, on each side. If nothing has changed, both
 * sides' periods are equally uneven, though a side may have missed the rare long ones. So each
 * takes the worst that was seen, in the part or the whole, relative to its own mean period.
 * Where none can have been missed, the long periods of other parts say nothing of this one.
 */
static void find_units(const struct sampled_side sides[N_SIDES], double ret[N_SIDES])
{
	double unevenness = 1;

	if (sides->has_all_long_periods) {
		const double period = MAX(typical_period(sides[SIDE_BEFORE].part),
		                          typical_period(sides[SIDE_AFTER].part));

		for (size_t i = 0; i < N_SIDES; i++)
			ret[i] = MAX(period, mean_period(sides[i].whole));
		return;
	}

	for (const struct sampled_side *side = sides; side < sides + N_SIDES; side++) {
		const double period = MAX(typical_period(side->part), typical_period(side->whole));

		if (side->whole.events > 0)
			unevenness = MAX(unevenness, period / mean_period(side->whole));
	}
	for (size_t i = 0; i < N_SIDES; i++)
		ret[i] = unevenness * mean_period(sides[sides[i].whole.events > 0 ? i : !i].whole);
}

/* One cell's term of a G-test, with Yates's correction: the count moves towards the expected. */
static double g_term(double count, double expected)
{
	const double step = MIN(fabs(count - expected), 0.5);
	const double corrected = count > expected ? count - step : count + step;

	return corrected > 0 ? 2 * corrected * log(corrected / expected) : 0;
}

double significance_of_shares(const struct sampled_side sides[N_SIDES])
{
	double units[N_SIDES];
	double parts[N_SIDES];
	double wholes[N_SIDES];
	double statistic = 0;

	if (!(sides[SIDE_BEFORE].whole.events > 0 && sides[SIDE_AFTER].whole.events > 0))
		return 1;
	find_units(sides, units);
	for (size_t i = 0; i < N_SIDES; i++) {
		wholes[i] = sides[i].whole.events / units[i];
		parts[i] = MIN(sides[i].part.events / units[i], wholes[i]);
	}

	const double share = (parts[0] + parts[1]) / (wholes[0] + wholes[1]);

	for (size_t i = 0; share > 0 && share < 1 && i < N_SIDES; i++)
		statistic += g_term(parts[i], share * wholes[i]) +
		             g_term(wholes[i] - parts[i], (1 - share) * wholes[i]);
	return p_value(statistic);
}

double significance_of_rates(const struct sampled_side sides[N_SIDES])
{
	double units[N_SIDES];
	double counts[N_SIDES];
	double exposures[N_SIDES];
	double statistic = 0;

	if (!(sides[SIDE_BEFORE].seconds > 0 && sides[SIDE_AFTER].seconds > 0) ||
	    !(sides[SIDE_BEFORE].part.events + sides[SIDE_AFTER].part.events > 0))
		return 1;
	find_units(sides, units);
	for (size_t i = 0; i < N_SIDES; i++) {
		counts[i] = sides[i].part.events / units[i];
		exposures[i] = sides[i].seconds / units[i];
	}

	const double rate = (counts[0] + counts[1]) / (exposures[0] + exposures[1]);

	for (size_t i = 0; i < N_SIDES; i++)
		statistic += g_term(counts[i], rate * exposures[i]);
	return p_value(statistic);
}

struct mean_estimate {
	double mean;
	double seconds;
	/* Of one interval, and of the mean. */
	double interval_variance;
	double variance;
	/* Degrees of freedom. */
	double freedom;
};

/* The correlation of each interval with the one before, from 0 to 0.9. */
static double lag_correlation(const struct measured_side *side, double mean)
{
	const double count = (double)side->count;
	double products = 0;
	double squares = 0;

	for (size_t i = 0; i < side->count; i++) {
		const double deviation = side->intervals[i].value - mean;

		squares += deviation * deviation;
		if (i > 0)
			products += deviation * (side->intervals[i - 1].value - mean);
	}
	if (side->count < CORRELATION_INTERVALS_MIN || !(products > 0))
		return 0;

	/* The estimate is too low by about (1 + 3r) / n. */
	const double estimate = products / squares;

	return MIN(estimate + (1 + 3 * estimate) / count, 0.9);
}

static struct mean_estimate estimate_mean(const struct measured_side *side)
{
	const double count = (double)side->count;
	struct mean_estimate estimate = {};
	double sum = 0;

	for (size_t i = 0; i < side->count; i++) {
		estimate.seconds += side->intervals[i].seconds;
		sum += side->intervals[i].seconds * side->intervals[i].value;
	}
	estimate.mean = sum / estimate.seconds;
	for (size_t i = 0; i < side->count; i++) {
		const double term = (side->intervals[i].value - estimate.mean) *
		                    side->intervals[i].seconds / estimate.seconds;

		estimate.variance += term * term * count / (count - 1);
	}
	estimate.interval_variance = estimate.variance * count;

	/* Intervals that follow one another's lead count as fewer. */
	const double correlation = lag_correlation(side, estimate.mean);
	const double independent = MAX(count * (1 - correlation) / (1 + correlation), 2);

	estimate.variance = MAX(estimate.interval_variance / independent, side->variance_min);
	estimate.freedom = MIN(MAX(independent, 4), count) - 1;
	return estimate;
}

/*
 * A short window cannot show the slow swings that a long one does, though its mean has them too. So
 * it takes the long one's variance, scaled to its length, where that is larger than its own.
 */
static void borrow_variance(struct mean_estimate *shorter, const struct mean_estimate *longer)
{
	const double variance = MIN(longer->variance * longer->seconds / shorter->seconds,
	                            longer->interval_variance);

	shorter->variance = MAX(shorter->variance, variance);
	shorter->freedom = MAX(shorter->freedom, longer->freedom);
}

/* Welch's t-test. */
double significance_of_means(const struct measured_side sides[N_SIDES])
{
	struct mean_estimate a = estimate_mean(&sides[SIDE_BEFORE]);
	struct mean_estimate b = estimate_mean(&sides[SIDE_AFTER]);

	if (a.seconds > 2 * b.seconds)
		borrow_variance(&b, &a);
	else if (b.seconds > 2 * a.seconds)
		borrow_variance(&a, &b);

	const double difference = b.mean - a.mean;
	const double variance = a.variance + b.variance;

	if (!(variance > 0))
		return difference == 0 ? 1 : 0;

	const double freedom =
		variance * variance /
		(a.variance * a.variance / a.freedom + b.variance * b.variance / b.freedom);

	/* The square of a normal deviate that is a little less rare than t. */
	return p_value((freedom - 0.5) * log1p(difference * difference / variance / freedom));
}
