/*
 * A count test counts an event while the calling thread runs a known workload, and checks that the
 * count is in the expected range. The planner runs basic_count_tests, and lib/selftest defines the
 * other tests.
 */
#pragma once

#include "lib/event/encoder.h"

enum {
	/* Each iteration is two instructions, of which one is a branch. */
	LOOP_ITERATIONS = 500000,
	/*
	 * The allowance for events in the code that runs between the loop and the system calls
	 * around it.
	 */
	COUNT_TEST_SLACK = 2000,
	N_BASIC_COUNT_TESTS = 2,
};

/* Ordered so that the combined outcome of several tests is their maximum. */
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
	/* A description of what was measured, or the reason why the test was skipped. */
	struct pmud_error note;
};

struct count_test {
	/* The generic event. */
	const char *name;
	/*
	 * The raw event terms to use on Arm, or NULL. Arm's driver refuses a generic event that the
	 * core does not advertise, but accepts its raw code. An emulator may then count 0 for it,
	 * which the test must detect.
	 */
	const char *arm_terms;
	void (*work)(void);
	uint64_t least;
	uint64_t most;
	const char *about;
	bool software;
};

/* The tests of instructions and of cycles. */
extern const struct count_test basic_count_tests[N_BASIC_COUNT_TESTS];

/* The range that passes is widened by the factor leeway on both sides. */
struct selftest_result count_test_run(const struct count_test *test,
                                      const struct pmud_encoder *encoder, const struct pmu *pmu,
                                      uint64_t leeway);

/* The outcome's name in JSON output. */
const char *selftest_outcome_name(enum selftest_outcome outcome);

/*
 * The loop is written in assembly so that the compiler cannot change it, and therefore exists only
 * for some architectures.
 */
bool count_test_has_loop(void);
void count_test_loop(void);
