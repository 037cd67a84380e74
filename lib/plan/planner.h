/* What is known of a host's core PMUs: whether a group fits, and whether their counts are true. */
#pragma once

#include "lib/event/encoder.h"
#include "lib/plan/group-probe.h"

enum planner_self_test {
	PLANNER_NOT_TESTED,
	PLANNER_PASSED,
	PLANNER_FAILED,
};

#define PLANNER_MISCOUNTS                                                                          \
	"the PMU claims to count, but miscounts a known workload, as under some hypervisors; see " \
	"'pmuctl selftest'"

struct planner {
	const struct pmud_encoder *encoder;
	/* The encoder's PMUs are the ones that the kernel has. */
	bool may_try;
	/* Another tool holds the counters, so no trial may take one. */
	bool lent;
	enum planner_self_test self_test;
};

/* How to find out what fits. Where one cannot be used, the next is. */
enum planner_method {
	/* trial_run(), which sees what others have pinned. */
	PLANNER_BY_RUNNING,
	/* trial_open(), which sees the driver's constraints and the NMI watchdog. */
	PLANNER_BY_OPENING,
	PLANNER_BY_TABLES,
};

/* What would become of one group, on the PMU where it fares worst. */
struct fit {
	enum trial_result result;
	/* The kernel was asked, and nothing was worked out from the tables. */
	bool tried;
	/* Worked out: it would starve if the NMI watchdog were on, which is not known. */
	bool tight;
	const struct pmu *pmu;
	/* For each event that was given. */
	struct fit_member {
		enum trial_place place;
		int code;
	} members[SYNTAX_EVENTS_MAX];
	size_t n_crowded_out;
	size_t n_refused;
};

/* Events that take no counter may be among them. */
void planner_try(const struct planner *planner, const struct pmud_event *const *events,
                 size_t count, enum planner_method method, struct fit *ret);

/* Runs the cheap part of the self-test, unless it has had a result before. */
void planner_run_self_test(struct planner *planner);

const char *planner_self_test_name(enum planner_self_test result);
