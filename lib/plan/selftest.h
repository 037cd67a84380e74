/* Counts and samples known work on this thread, and says whether the PMU told the truth. */
#pragma once

#include "lib/event/encoder.h"

enum selftest_outcome {
	SELFTEST_SKIPPED,
	SELFTEST_PASSED,
	SELFTEST_FAILED,
};

struct selftest_result {
	/* Both static, or the encoder's. */
	const char *name;
	const char *pmu;
	enum selftest_outcome verdict;
	/* What was counted, and the range that would have been right. Not of a skipped one. */
	uint64_t measured;
	uint64_t least;
	uint64_t most;
	/* What the figures are of, or why it was skipped. */
	struct pmud_error note;
};

struct selftest_results {
	struct selftest_result *items;
	size_t count;
};

void selftest_results_deinit(struct selftest_results *results);

/* Adds one for each test of counting, on each PMU. */
int selftest_count(const struct pmud_encoder *encoder, struct selftest_results *results);

/* The same for memory and branch sampling. */
int selftest_sample(const struct pmud_encoder *encoder, struct selftest_results *results);

/* Takes about a millisecond, and fails only a PMU that is wrong by a factor of two. */
enum selftest_outcome selftest_quick(const struct pmud_encoder *encoder, const struct pmu *pmu);

/* As JSON spells it. */
const char *selftest_outcome_name(enum selftest_outcome verdict);
