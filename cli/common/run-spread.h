/* For stat --repeat: the mean of each counter and metric over several runs, and how they spread. */
#pragma once

#include "lib/base/string-pool.h"
#include "lib/client/snapshot.h"

/* Running sums, by Welford's method. */
struct value_spread {
	uint64_t count;
	double mean;
	/* The sum of the squared distances from the mean. */
	double squares;
	double min;
	double max;
};

struct run_spread {
	/* A row for each counter and metric of each reading. */
	struct hashmap rows;
	struct string_pool strings;
	/* Its count is that of the runs. */
	struct value_spread elapsed_ns;
};

void run_spread_init(struct run_spread *spread);
void run_spread_deinit(struct run_spread *spread);

/* Adds the totals of one run. Fails only with -ENOMEM. */
int run_spread_add(struct run_spread *spread, const struct pmud_snapshot *totals,
                   uint64_t elapsed_ns);

/* These return the exit status. runs is a JSON array of each run's totals. */
int run_spread_print(const struct run_spread *spread, bool with_names);
int run_spread_print_json(const struct run_spread *spread, const json_t *runs);
