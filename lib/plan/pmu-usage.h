/* The groups that compete for a core PMU: those that profiles count, and pmud's own samplers. */
#pragma once

#include "lib/config/profile.h"
#include "lib/plan/planner.h"

enum {
	/* More than any PMU has counters, so those past it cannot change a forecast. */
	DEMAND_SAMPLED_MAX = 2 * TRIAL_MEMBERS_MAX
};

/* The events of one group that take counters, and their places in the profile. */
struct members {
	const struct pmud_event *events[SYNTAX_EVENTS_MAX];
	size_t places[SYNTAX_EVENTS_MAX];
	size_t count;
	bool pinned;
};

/* A sampler's event on one PMU. */
struct demand_sampled {
	/* It owns nothing, and has only what a trial looks at. */
	struct pmud_event event;
	/* Of the first section that asked for it. */
	const struct sampling_request *request;
};

/* It owns nothing. A copy must not outlive the original, whose samplers it points to. */
struct pmu_usage {
	const struct pmud_event *events[SYNTAX_EVENTS_MAX];
	size_t count;
	/* For each event, the index of its group's first. */
	size_t leaders[SYNTAX_EVENTS_MAX];
	/* For each event, the profile that counts it. NULL for a sampler's. */
	const struct profile *owners[SYNTAX_EVENTS_MAX];
	struct demand_sampled sampled[DEMAND_SAMPLED_MAX];
	size_t n_sampled;
};

void members_init(struct members *members, const struct planner *planner,
                  const struct pmud_event_list *list, size_t leader);

/* With shares, a group whose events are all in one that is there already takes no more. */
void pmu_usage_add_groups(struct pmu_usage *demand, const struct planner *planner,
                          const struct profile *profile, bool shares);

/*
 * Adds what the profile's sampling sections take. A sampler is on the PMU whoever runs, shares no
 * counter with a count, and serves all the sections of its kind that come to its event.
 */
void pmu_usage_add_samplers(struct pmu_usage *demand, const struct planner *planner,
                            const struct profile *profile);

/* Whether a sampler of that kind takes a counter. */
bool demand_has_sampler(const struct pmu_usage *demand, enum sample_kind kind);

/* Those of the events that are pinned, or all, in an order in which they could be one group. */
size_t demand_gather(const struct pmu_usage *demand, bool only_pinned,
                     const struct pmud_event **ret);

/* Says whose those events are, as in "profile a, b and the sampler of [Stacks]". */
void demand_write_owners(struct buffer *out, const struct pmu_usage *demand, bool only_pinned);
