/*
 * A cgroup's own past, as a few stretches of time, each about as long as the window in question.
 * What is usual is their median, which neither a burst nor the start of the trouble itself moves.
 */
#pragma once

#include "cli/why/figures.h"

enum {
	PAST_STRETCHES_MAX = 64
};

struct past {
	/* Oldest first. There are none if the cgroup has no past. */
	struct figures stretches[PAST_STRETCHES_MAX];
	size_t count;
	double elapsed_ns;
};

/* A quantity of one stretch, or NAN if that does not have it. */
typedef double (*past_quantity)(const struct figures *figures, const void *argument);

struct usual {
	/* NAN if no stretch has the quantity. */
	double median;
	/* An estimate of the stretches' standard deviation, from their median distance to that. */
	double spread;
};

/* Takes the intervals of a history that lie before the window. past must be zeroed. */
int past_init(struct past *past, const json_t *intervals, const char *path,
              const struct figures *window);
void past_deinit(struct past *past);

struct usual past_usual(const struct past *past, past_quantity quantity, const void *argument);
