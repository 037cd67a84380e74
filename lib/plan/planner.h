/*
 * The planner determines two things about a host's core PMUs: whether a group of events fits on
 * their counters, and whether they count correctly.
 */
#pragma once

#include "lib/plan/count-test.h"
#include "lib/plan/group-probe.h"

#define PLANNER_MISCOUNTS                                                                          \
	"the PMU claims to count, but miscounts a known workload, as under some hypervisors; see " \
	"'pmuctl selftest'"

struct planner {
	const struct pmud_encoder *encoder;
	/* The encoder describes the running kernel's PMUs, so events may be opened to try them. */
	bool may_try;
	/* Another tool holds the counters ('pmuctl hold'), so no probe may take one. */
	bool held;
	/* SELFTEST_SKIPPED until planner_run_self_test() has a result. */
	enum selftest_outcome self_test;
};

/*
 * How to test whether a group fits. If a method is not allowed or is inconclusive, a later one is
 * used.
 */
enum planner_method {
	/* group_probe_run(), which sees what others have pinned. */
	PLANNER_BY_RUNNING,
	/* group_probe_open(), which sees the driver's constraints and the NMI watchdog. */
	PLANNER_BY_OPENING,
	/* counter_model_assign(), which opens nothing. */
	PLANNER_BY_MODEL,
};

/* How one group fits. Over several core PMUs, this is the worst of their results. */
struct group_fit {
	enum group_result result;
	/* Every result comes from a probe in the kernel, and none from the model. */
	bool tried;
	/*
	 * The model predicts that the group starves if the NMI watchdog is on, and the watchdog's
	 * state is unknown.
	 */
	bool needs_watchdog_off;
	/* For each event that was given. */
	struct fit_member {
		enum member_place place;
		int code;
		/*
		 * The core PMUs on which the event has that result, with a bit for each PMU's
		 * index. 0 if it fits.
		 */
		uint32_t pmus;
	} members[SYNTAX_EVENTS_MAX];
	size_t n_without_room;
	size_t n_refused;
};

/*
 * Checks the events as one group, on the core PMU "only", or on every core PMU if that is NULL.
 * Events that take no counter are ignored.
 */
void planner_check_group(const struct planner *planner, const struct pmu *only,
                         const struct pmud_event *const *events, size_t count,
                         enum planner_method method, struct group_fit *ret);

/*
 * Runs basic_count_tests and sets planner->self_test, unless that already has a result. This takes
 * about a millisecond, and fails only if a count is wrong by a factor of two.
 */
void planner_run_self_test(struct planner *planner);

/* The name of planner->self_test in JSON output. */
const char *planner_self_test_name(enum selftest_outcome outcome);
