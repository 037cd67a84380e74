/*
 * Counts a piece of work on the calling thread, and compares the count with what it must be. The
 * planner runs the basic tests. lib/selftest has the others.
 */
#pragma once

#include "lib/event/encoder.h"

enum {
	/* Each iteration is two instructions, of which one is a branch. */
	LOOP_ITERATIONS = 500000,
	/* The events that the code between the loop and the kernel may add. */
	COUNT_TEST_SLACK = 2000,
	N_BASIC_COUNT_TESTS = 2,
};

/* Of two outcomes, the later one here prevails. */
enum selftest_outcome {
	SELFTEST_SKIPPED,
	SELFTEST_PASSED,
	SELFTEST_FAILED,
};

struct selftest_result {
	/* Both are static, or belong to the encoder. */
	const char *name;
	const char *pmu;
	enum selftest_outcome outcome;
	/* What was counted, and the range that passes. They mean nothing in a skipped test. */
	uint64_t measured;
	uint64_t least;
	uint64_t most;
	/* What the figures are of, or why the test was skipped. */
	struct pmud_error note;
};

struct count_test {
	/* The generic event. */
	const char *name;
	/*
	 * The terms to use on Arm, or NULL. Its kernel refuses a generic event that the core does
	 * not claim, but takes the raw one. That is how an emulator comes to read 0.
	 */
	const char *arm_terms;
	void (*work)(void);
	uint64_t least;
	uint64_t most;
	const char *about;
	bool software;
};

/* Of instructions and of cycles. */
extern const struct count_test basic_count_tests[N_BASIC_COUNT_TESTS];

/* The range that passes is widened by the factor leeway on both sides. */
struct selftest_result count_test_run(const struct count_test *test,
                                      const struct pmud_encoder *encoder, const struct pmu *pmu,
                                      uint64_t leeway);

/* As JSON spells it. */
const char *selftest_outcome_name(enum selftest_outcome outcome);

/* The loop is assembly, which no compiler can change, and so exists only for some architectures. */
bool count_test_has_loop(void);
void count_test_loop(void);
