/*
 * All of pmud's own groups that compete for the core PMUs: those that profiles count, and the
 * events of its samplers.
 */
#pragma once

#include "lib/config/profile.h"
#include "lib/plan/planner.h"

enum {
	/* More than any PMU has counters, so further sampling events cannot change a prediction. */
	PMU_USAGE_SAMPLED_MAX = 2 * GROUP_PROBE_MEMBERS_MAX
};

/* The events of one group that take counters, and their indexes in the profile. */
struct group_members {
	const struct pmud_event *events[SYNTAX_EVENTS_MAX];
	size_t indexes[SYNTAX_EVENTS_MAX];
	size_t count;
	bool pinned;
};

/*
 * The event of a sampler on one PMU. A sampler is the daemon's set of sampling events for one or
 * more sampling sections.
 */
struct sampled_event {
	/* It owns no memory, and has only the members that a group probe looks at. */
	struct pmud_event event;
	/* The request of the first sampling section that needs this event. */
	const struct sampling_request *request;
};

/* It owns no memory. A copy must not outlive the original, whose sampled events it points to. */
struct pmu_usage {
	const struct pmud_event *events[SYNTAX_EVENTS_MAX];
	size_t count;
	/* For each event, the index of its group's leader. */
	size_t leaders[SYNTAX_EVENTS_MAX];
	/* For each event, the profile that counts it. NULL for a sampler's. */
	const struct profile *owners[SYNTAX_EVENTS_MAX];
	struct sampled_event sampled[PMU_USAGE_SAMPLED_MAX];
	size_t n_sampled;
};

void group_members_init(struct group_members *members, const struct planner *planner,
                        const struct pmud_event_list *list, size_t leader);

/*
 * Adds the profile's groups. shares says that the back end shares counters between groups. A group
 * is then left out if an earlier group has all of its events.
 */
void pmu_usage_add_groups(struct pmu_usage *usage, const struct planner *planner,
                          const struct profile *profile, bool shares);

/*
 * Adds the events of the profile's sampling sections. A sampler is on the PMU whichever cgroup
 * runs, shares no counter with a counting event, and serves all the sections of its kind that
 * select the same event.
 */
void pmu_usage_add_samplers(struct pmu_usage *usage, const struct planner *planner,
                            const struct profile *profile);

/*
 * Lists the events, or only the pinned ones, with any slots event first so that they can be opened
 * as one group. Returns their number.
 */
size_t pmu_usage_list(const struct pmu_usage *usage, bool only_pinned,
                      const struct pmud_event **ret);

/*
 * Writes the owners of the events that pmu_usage_list() lists, as in "profile a, b and the sampling
 * of [Stacks]".
 */
void pmu_usage_write_owners(struct buffer *out, const struct pmu_usage *usage, bool only_pinned);
