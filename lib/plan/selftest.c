#include "lib/plan/selftest.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/plan/group-probe.h"
#include "lib/plan/workloads.h"

enum {
	/* An interrupt or a migration can spoil one count, but not all of these. */
	ATTEMPTS = 3,
	LOOP_INSTRUCTIONS = 2 * WORKLOAD_LOOP_TURNS,
	/* For the code between the loop and the kernel. */
	SLACK = 2000,
};

static const struct test {
	const char *name;
	/*
	 * Arm's kernel refuses a generic event that the core does not claim, and takes the raw one.
	 * That is how an emulator comes to read 0, so there the raw one is tested.
	 */
	const char *arm_terms;
	void (*work)(void);
	uint64_t least;
	uint64_t most;
	const char *about;
	bool quick;
} tests[] = {
	{ "instructions", "event=0x08", workload_loop, LOOP_INSTRUCTIONS, LOOP_INSTRUCTIONS + SLACK,
	  "a loop of a known length", true },
	{ "cycles", "event=0x11", workload_loop, LOOP_INSTRUCTIONS / 16,
	  UINT64_C(64) * LOOP_INSTRUCTIONS, "the same loop, at a possible speed", true },
	{ "branches", NULL, workload_loop, WORKLOAD_LOOP_TURNS, WORKLOAD_LOOP_TURNS + SLACK,
	  "one for each turn of the loop", false },
	{ "branch-misses", NULL, workload_toss, WORKLOAD_TOSSES * 2 / 5, WORKLOAD_TOSSES * 4 / 5,
	  "about half of a run of random branches", false },
};

static const struct test fault_test = { "page-faults",
	                                NULL,
	                                workload_fault,
	                                WORKLOAD_PAGES,
	                                WORKLOAD_PAGES + 16,
	                                "one for each fresh page",
	                                false };

void selftest_results_deinit(struct selftest_results *results)
{
	free(results->items);
}

/* Fails with the reason to skip the test. */
static int measure(const struct pmud_encoder *encoder, const struct pmu *pmu, const char *text,
                   const struct test *test, uint64_t *ret, struct pmud_error *error)
{
	_cleanup_(event_deinit) struct pmud_event event = {};
	struct trial trial = { .members[0].event = &event, .count = 1 };
	const int r = encoder_encode_one(encoder, text, &event, error);

	if (r < 0 || event.failure != 0)
		return r < 0 ? r : error_set(error, event.failure, "%s", event.failure_reason);
	trial_run(&trial, encoder->pmus, pmu, test->work);
	*ret = trial.members[0].value;

	if (pmu->assumed && !event_is_software(&event) &&
	    (trial.result == TRIAL_UNKNOWN || trial.members[0].place != TRIAL_IN))
		return error_set(error, -ENODEV, "this host has no hardware PMU");
	if (trial.result == TRIAL_UNKNOWN)
		return error_set(error, -EACCES, "it cannot be run here%s",
		                 trial.members[0].code == -EACCES ? "; try as root" : "");
	if (trial.members[0].place != TRIAL_IN)
		return error_set(error, -ENOENT, "the PMU has no such event (%s)",
		                 strerror(-trial.members[0].code));
	if (trial.result == TRIAL_STARVED)
		return error_set(error, -EBUSY,
		                 "pinned events hold every counter that could count it");
	return 0;
}

/* The range is widened by that factor on both sides. */
static struct selftest_result run_test(const struct pmud_encoder *encoder, const struct pmu *pmu,
                                       const struct test *test, uint64_t leeway)
{
	struct selftest_result result = { .name = test->name,
		                          .pmu = test == &fault_test ? "software" : pmu->name,
		                          .least = test->least / leeway,
		                          .most = test->most * leeway };
	const bool arm = text_after(pmu->name, "armv");
	char text[128];

	if (test != &fault_test && (arm || encoder->pmus->n_cores > 1))
		snprintf(text, sizeof(text), "%s/%s/u", pmu->name,
		         arm && test->arm_terms ? test->arm_terms : test->name);
	else
		snprintf(text, sizeof(text), "%s:u", test->name);

	if (test != &fault_test && !workload_loops_exist()) {
		error_format(&result.note, "there is no known loop for this architecture");
		return result;
	}
	for (size_t i = 0; i < ATTEMPTS && result.verdict != SELFTEST_PASSED; i++) {
		if (measure(encoder, pmu, text, test, &result.measured, &result.note) < 0) {
			result.verdict = SELFTEST_SKIPPED;
			return result;
		}
		result.verdict = result.measured >= result.least && result.measured <= result.most
		                         ? SELFTEST_PASSED
		                         : SELFTEST_FAILED;
	}
	error_format(&result.note, "%s", test->about);
	return result;
}

static int add_result(struct selftest_results *results, struct selftest_result result)
{
	struct selftest_result *slot = ARRAY_APPEND(results->items, results->count);

	if (slot)
		*slot = result;
	return slot ? 0 : -ENOMEM;
}

int selftest_count(const struct pmud_encoder *encoder, struct selftest_results *results)
{
	const struct pmu_set *pmus = encoder->pmus;
	int r = add_result(results, run_test(encoder, pmus->items, &fault_test, 1));

	for (const struct pmu *pmu = pmus->items; pmu < pmus->items + pmus->n_cores; pmu++)
		for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(tests); i++)
			r = add_result(results, run_test(encoder, pmu, &tests[i], 1));
	return r;
}

enum selftest_outcome selftest_quick(const struct pmud_encoder *encoder, const struct pmu *pmu)
{
	enum selftest_outcome worst = SELFTEST_SKIPPED;

	for (size_t i = 0; i < ARRAY_SIZE(tests) && tests[i].quick; i++) {
		const enum selftest_outcome verdict = run_test(encoder, pmu, &tests[i], 2).verdict;

		worst = MAX(worst, verdict);
	}
	return worst;
}

const char *selftest_outcome_name(enum selftest_outcome verdict)
{
	static const char *const names[] = {
		[SELFTEST_SKIPPED] = "skipped",
		[SELFTEST_PASSED] = "passed",
		[SELFTEST_FAILED] = "failed",
	};

	return names[verdict];
}
