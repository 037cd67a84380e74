/* 'pmuctl selftest': counts and samples known work on this thread, and checks the PMU's results. */
#pragma once

#include "lib/plan/count-test.h"

struct selftest_results {
	struct selftest_result *items;
	size_t count;
};

void selftest_results_deinit(struct selftest_results *results);

/* Adds a result for each test of counting, on each core PMU. */
int selftest_count(const struct pmud_encoder *encoder, struct selftest_results *results);

/* The same for memory and branch sampling. */
int selftest_sample(const struct pmud_encoder *encoder, struct selftest_results *results);
