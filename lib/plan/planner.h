/*
 * Answers two questions about a host's core PMUs: whether a group of events fits, and whether their
 * counts can be trusted.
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

/* How to find out what fits. Where one cannot be used, the next is. */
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
	/* The kernel was asked, and nothing comes from the model. */
	bool tried;
	/*
	 * By the model it starves if the NMI watchdog is on, and whether that is on is not known.
	 */
	bool needs_watchdog_off;
	/* For each event that was given. */
	struct fit_member {
		enum member_place place;
		int code;
		/* The core PMUs where it has that place, a bit for each index. 0 if it fits. */
		uint32_t pmus;
	} members[SYNTAX_EVENTS_MAX];
	size_t n_without_room;
	size_t n_refused;
};

/*
 * Checks the events as one group, on one core PMU, or on all if only is NULL. Events that take no
 * counter may be among them.
 */
void planner_check_group(const struct planner *planner, const struct pmu *only,
                         const struct pmud_event *const *events, size_t count,
                         enum planner_method method, struct group_fit *ret);

/*
 * Counts a known loop, unless that has given a result before. It takes about a millisecond, and
 * fails only a PMU that is wrong by a factor of two.
 */
void planner_run_self_test(struct planner *planner);

/* As JSON spells it. */
const char *planner_self_test_name(enum selftest_outcome outcome);
