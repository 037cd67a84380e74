/*
 * Tests of whether two sides, before and after, differ by more than chance would make them. Each
 * returns a p-value: the probability of so large a difference if nothing had changed. Where a test
 * must approximate, it errs towards a larger p-value.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum diff_side {
	SIDE_BEFORE,
	SIDE_AFTER,
	N_SIDES
};

/* "before" and "after". */
extern const char *const diff_side_names[N_SIDES];

/* Some samples: the sum of their periods, the sum of the squares of those, and their number. */
struct period_sums {
	double events;
	double squares;
	/* The tests need it only of a whole side. */
	double samples;
};

static inline void period_sums_add(struct period_sums *sums, struct period_sums other)
{
	sums->events += other.events;
	sums->squares += other.squares;
	sums->samples += other.samples;
}

/* One side of a test on samples. */
struct sampled_side {
	/* The samples in question, such as one function's, and all of that side. */
	struct period_sums part;
	struct period_sums whole;
	/* For how long it was sampled. Only the test of rates needs it. */
	double seconds;
	/* As with sleeps: a sample with a long period was sure to be taken, and so hides no others.
	 */
	bool has_all_long_periods;
};

/* Whether the part's share of the whole differs. */
double significance_of_shares(const struct sampled_side sides[N_SIDES]);

/* Whether the part's events per second differ. */
double significance_of_rates(const struct sampled_side sides[N_SIDES]);

/* What was measured over one interval. */
struct interval_value {
	double value;
	double seconds;
};

/* One side of a test on counters: consecutive intervals, at least two. */
struct measured_side {
	const struct interval_value *intervals;
	size_t count;
	/* What the variance of the mean is known to be at least, however steady the intervals are.
	 */
	double variance_min;
};

/* Whether the mean over time differs, given how much the intervals differ from each other. */
double significance_of_means(const struct measured_side sides[N_SIDES]);
