/*
 * Predicts for each event of a profile, before anything is counted, whether it will always have a
 * counter, be multiplexed, or never run.
 */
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
	/* One of the prediction's reasons, or NULL. */
	const char *reason;
	/* An operator can fix it: the cause is the profile's groups, or another user of the PMU. */
	bool fixable;
	/* The event waits for counters that pmud's other events use. */
	bool caused_by_pmud;
};

/* Why the PMU's events are multiplexed. The reason is empty if they all fit. */
struct pmu_contention {
	struct pmud_error reason;
	/* pmud's own events would be too many even if nobody else used a counter. */
	bool caused_by_pmud;
};

struct fit_prediction {
	/* For each of the profile's events. */
	struct event_fit *items;
	/*
	 * The combined fit of the profile's sampling events that take counters. If there are none,
	 * it is EVENT_FIT_UNKNOWN with no reason.
	 */
	struct event_fit samplers;
	struct text_list reasons;
	/*
	 * Every group that takes counters was probed in the kernel, and no result comes from
	 * counter-model.h.
	 */
	bool tried;
};

/* usage must include the profile's own groups. */
int fit_prediction_init(struct fit_prediction *prediction, const struct planner *planner,
                        const struct profile *profile, const struct pmu_usage *usage);
void fit_prediction_deinit(struct fit_prediction *prediction);

/* Adds a warning for each cause that an operator can fix. */
void fit_prediction_warn(const struct fit_prediction *prediction, const struct profile *profile,
                         struct diagnostics *diagnostics);

/* The kind's name in JSON output. */
const char *fit_kind_name(enum fit_kind kind);
