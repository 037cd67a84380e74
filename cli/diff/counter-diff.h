/*
 * Compares the rates and metrics of two windows, and keeps those whose means differ by more than
 * their own intervals vary. pmuctl-diff(1) describes the JSON.
 */
#pragma once

#include "cli/diff/significance.h"
#include "cli/history/series-set.h"

enum {
	/* Longer windows are summed into so many steps, which depend less on each other. */
	COUNTER_DIFF_INTERVALS = 32
};

struct counter_diff_options {
	/* As they were asked for. An interval that lies largely outside is not used in the test. */
	struct time_window windows[N_SIDES];
	/* The events and metrics to compare, or none for all. */
	const struct option_values *names;
	/* 0 for no limit. */
	size_t rows_max;
};

/* The caller owns the result. NULL if memory runs out. */
json_t *counter_diff(const struct series_set sets[N_SIDES],
                     const struct counter_diff_options *options);
