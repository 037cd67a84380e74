#include "lib/plan/count-test.h"

#include "lib/base/error.h"
#include "lib/plan/group-probe.h"

#if defined(__x86_64__)
#define LOOP "1: sub $1, %0\n jnz 1b"
#elif defined(__aarch64__)
#define LOOP "1: subs %0, %0, #1\n b.ne 1b"
#elif defined(__s390x__)
#define LOOP "1: aghi %0, -1\n jne 1b"
#else
#define LOOP ""
#endif

enum {
	/* An interrupt or a migration can spoil one count, but not all of these. */
	ATTEMPTS = 3,
	LOOP_INSTRUCTIONS = 2 * LOOP_ITERATIONS,
};

const struct count_test basic_count_tests[N_BASIC_COUNT_TESTS] = {
	{ "instructions", "event=0x08", count_test_loop, LOOP_INSTRUCTIONS,
	  LOOP_INSTRUCTIONS + COUNT_TEST_SLACK, "a loop of a known length", false },
	{ "cycles", "event=0x11", count_test_loop, LOOP_INSTRUCTIONS / 16,
	  UINT64_C(64) * LOOP_INSTRUCTIONS, "the same loop, at a possible speed", false },
};

const char *selftest_outcome_name(enum selftest_outcome outcome)
{
	static const char *const names[] = {
		[SELFTEST_SKIPPED] = "skipped",
		[SELFTEST_PASSED] = "passed",
		[SELFTEST_FAILED] = "failed",
	};

	return names[outcome];
}

bool count_test_has_loop(void)
{
	return sizeof(LOOP) > 1;
}

void count_test_loop(void)
{
	uint64_t left = LOOP_ITERATIONS;

	__asm__ volatile(LOOP : "+r"(left) : : "cc");
}

/* On failure, error is the reason to skip the test. */
static int measure(const struct pmud_encoder *encoder, const struct pmu *pmu, const char *text,
                   const struct count_test *test, uint64_t *ret, struct pmud_error *error)
{
	_cleanup_(event_deinit) struct pmud_event event = {};
	struct group_probe probe = { .members[0].event = &event, .count = 1 };
	const struct probe_member *member = &probe.members[0];
	const int r = encoder_encode_one(encoder, text, &event, error);

	if (r < 0 || event.failure != 0)
		return r < 0 ? r : error_set(error, event.failure, "%s", event.failure_reason);
	group_probe_run(&probe, encoder->pmus, pmu, test->work);
	*ret = member->value;

	if (pmu->assumed && !test->software &&
	    (probe.result == GROUP_UNKNOWN || member->place != MEMBER_FITS))
		return error_set(error, -ENODEV, "this host has no hardware PMU");
	if (probe.result == GROUP_UNKNOWN)
		return error_set(error, -EACCES, "it cannot be run here%s",
		                 member->code == -EACCES ? "; try as root" : "");
	if (member->place != MEMBER_FITS)
		return error_set(error, -ENOENT, "the PMU has no such event (%s)",
		                 strerror(-member->code));
	if (probe.result == GROUP_STARVED)
		return error_set(error, -EBUSY,
		                 "pinned events hold every counter that could count it");
	return 0;
}

struct selftest_result count_test_run(const struct count_test *test,
                                      const struct pmud_encoder *encoder, const struct pmu *pmu,
                                      uint64_t leeway)
{
	struct selftest_result result = { .name = test->name,
		                          .pmu = test->software ? "software" : pmu->name,
		                          .least = test->least / leeway,
		                          .most = test->most * leeway };
	const bool arm = text_after(pmu->name, "armv");
	char text[128];

	if (!test->software && (arm || encoder->pmus->n_cores > 1))
		snprintf(text, sizeof(text), "%s/%s/u", pmu->name,
		         arm && test->arm_terms ? test->arm_terms : test->name);
	else
		snprintf(text, sizeof(text), "%s:u", test->name);

	if (!test->software && !count_test_has_loop()) {
		error_format(&result.note, "there is no known loop for this architecture");
		return result;
	}
	for (size_t i = 0; i < ATTEMPTS && result.outcome != SELFTEST_PASSED; i++) {
		if (measure(encoder, pmu, text, test, &result.measured, &result.note) < 0)
			return result;
		if (result.measured >= result.least && result.measured <= result.most)
			result.outcome = SELFTEST_PASSED;
	}
	if (result.outcome != SELFTEST_PASSED)
		result.outcome = SELFTEST_FAILED;
	error_format(&result.note, "%s", test->about);
	return result;
}
