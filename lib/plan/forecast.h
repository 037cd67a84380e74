/* What will become of each event of a profile, said before anything is counted. */
#pragma once

#include "lib/plan/demand.h"

enum forecast_kind {
	FORECAST_UNKNOWN,
	FORECAST_FITS,
	FORECAST_MULTIPLEXES,
	FORECAST_NEVER,
};

struct forecast_item {
	enum forecast_kind kind;
	/* One of the forecast's, or NULL. */
	const char *reason;
	/* The fault lies in the profile's groups, or in others' use of the PMU. */
	bool mendable;
	/* It waits for counters that pmud's own events have. */
	bool own_rivals;
};

/* Why the PMU's events take turns. The reason is empty if they all fit. */
struct forecast_contention {
	struct pmud_error reason;
	/* pmud's own would be too many even if nobody else held a counter. */
	bool own_rivals;
};

struct forecast {
	/* For each of the profile's events. */
	struct forecast_item *items;
	/* For those of its samplers that take counters. Unknown, with no reason, if none does. */
	struct forecast_item samplers;
	struct text_list reasons;
	/* Every group that takes counters was put to the kernel, and none worked out from the
	 * tables. */
	bool tried;
};

/* The demand holds the profile's own groups too. */
int forecast_init(struct forecast *forecast, const struct planner *planner,
                  const struct profile *profile, const struct demand *demand);
void forecast_deinit(struct forecast *forecast);

/* Adds a warning for each reason that an operator could mend. */
void forecast_warn(const struct forecast *forecast, const struct profile *profile,
                   struct diagnostics *diagnostics);

/* As JSON spells it. */
const char *forecast_kind_name(enum forecast_kind kind);
