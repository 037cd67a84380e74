#include "lib/selftest/selftest.h"

#include "lib/base/array.h"
#include "lib/selftest/workloads.h"

static const struct count_test branch_tests[] = {
	{ "branches", NULL, count_test_loop, LOOP_ITERATIONS, LOOP_ITERATIONS + COUNT_TEST_SLACK,
	  "one for each turn of the loop", false },
	{ "branch-misses", NULL, workload_random_branches, WORKLOAD_BRANCHES * 2 / 5,
	  WORKLOAD_BRANCHES * 4 / 5, "about half of a run of random branches", false },
};

static const struct count_test fault_tests[] = {
	{ "page-faults", NULL, workload_fault, WORKLOAD_PAGES, WORKLOAD_PAGES + 16,
	  "one for each fresh page", true },
};

void selftest_results_deinit(struct selftest_results *results)
{
	free(results->items);
}

static int run_tests(const struct count_test *tests, size_t count,
                     const struct pmud_encoder *encoder, const struct pmu *pmu,
                     struct selftest_results *results)
{
	for (size_t i = 0; i < count; i++) {
		if (!ARRAY_APPEND(results->items, results->count))
			return -ENOMEM;
		results->items[results->count - 1] = count_test_run(&tests[i], encoder, pmu, 1);
	}
	return 0;
}

int selftest_count(const struct pmud_encoder *encoder, struct selftest_results *results)
{
	const struct pmu *pmus = encoder->pmus->items;
	int r = run_tests(fault_tests, ARRAY_SIZE(fault_tests), encoder, pmus, results);

	for (size_t i = 0; r >= 0 && i < encoder->pmus->n_cores; i++) {
		r = run_tests(basic_count_tests, N_BASIC_COUNT_TESTS, encoder, &pmus[i], results);
		if (r >= 0)
			r = run_tests(branch_tests, ARRAY_SIZE(branch_tests), encoder, &pmus[i],
			              results);
	}
	return r;
}
