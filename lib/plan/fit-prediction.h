/* What will become of each event of a profile, said before anything is counted. */
#pragma once

#include "lib/plan/pmu-usage.h"

enum fit_kind {
	EVENT_FIT_UNKNOWN,
	EVENT_FITS,
	EVENT_MULTIPLEXES,
	EVENT_NEVER_FITS,
};

struct event_fit {
	enum fit_kind kind;
	/* One of the forecast's, or NULL. */
	const char *reason;
	/* The fault lies in the profile's groups, or in others' use of the PMU. */
	bool mendable;
	/* It waits for counters that pmud's own events have. */
	bool caused_by_pmud;
};

/* Why the PMU's events take turns. The reason is empty if they all fit. */
struct pmu_contention {
	struct pmud_error reason;
	/* pmud's own would be too many even if nobody else held a counter. */
	bool caused_by_pmud;
};

struct fit_prediction {
	/* For each of the profile's events. */
	struct event_fit *items;
	/* For those of its samplers that take counters. Unknown, with no reason, if none does. */
	struct event_fit samplers;
	struct text_list reasons;
	/* Every group that takes counters was put to the kernel, and none worked out from the
	 * tables. */
	bool tried;
};

/* The demand holds the profile's own groups too. */
int fit_prediction_init(struct fit_prediction *forecast, const struct planner *planner,
                        const struct profile *profile, const struct pmu_usage *demand);
void fit_prediction_deinit(struct fit_prediction *forecast);

/* Adds a warning for each reason that an operator could mend. */
void fit_prediction_warn(const struct fit_prediction *forecast, const struct profile *profile,
                         struct diagnostics *diagnostics);

/* As JSON spells it. */
const char *fit_kind_name(enum fit_kind kind);
