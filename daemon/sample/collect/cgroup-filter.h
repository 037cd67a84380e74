/*
 * The covered cgroups that exist, by the ID that samples carry. A sample whose cgroup is not here
 * is dropped.
 *
 * New cgroups are announced in the same ordered records as the samples, so none is found too late,
 * however briefly it lives, and no cgroup needs a watch or a descriptor. Nothing announces a
 * removal: the entries are looked at in turn.
 */
#pragma once

#include "daemon/host/cgroupfs.h"
#include "daemon/sample/collect/inspector.h"
#include "daemon/sample/store/sample-totals.h"
#include "lib/base/id-map.h"

#include <sys/queue.h>

struct sampled_cgroup {
	TAILQ_ENTRY(sampled_cgroup) link;
	uint64_t id;
	struct cover cover;
	struct total_holds totals;
	/* CLOCK_MONOTONIC: since when each kind that it has now has been wanted of it. */
	uint64_t covered_ns[N_SAMPLE_KINDS];
	/* It was not there at the last look. Its last samples may have been in a ring still. */
	bool missing;
	/* The inspector's: one of its processes that was running at the last look, or 0. */
	uint32_t living_pid;
	char path[];
};

struct cgroup_filter {
	const struct cgroupfs *hierarchy;
	const struct coverage *coverage;
	struct sample_totals *totals;
	struct id_map by_id;
	/* In the order in which they are next looked at. */
	TAILQ_HEAD(sampled_cgroup_list, sampled_cgroup) cgroups;
	size_t n_added;
	/* CLOCK_MONOTONIC: since then, the coverage has taken in no further paths. */
	uint64_t widened_ns;
	/* The IDs of those whose processes are yet to be met, and what is left of one's PIDs. */
	uint64_t *unmet;
	size_t n_unmet;
	uint64_t meeting_id;
	char *pids;
	char *next_pid;
	/* Some cgroup may have been missed, which a survey would mend. */
	bool stale;
	/* Why the last survey could not look into some cgroup, or empty. */
	struct pmud_error trouble;
};

void cgroup_filter_init(struct cgroup_filter *filter, const struct cgroupfs *hierarchy,
                        const struct coverage *coverage, struct sample_totals *totals);
void cgroup_filter_deinit(struct cgroup_filter *filter);

/* Applies a new coverage to every member. The roster is stale if it may take in more cgroups. */
void cgroup_filter_follow_coverage(struct cgroup_filter *filter, const struct coverage *before);

/* Walks the hierarchy for new members. */
void cgroup_filter_survey(struct cgroup_filter *filter);

/* Takes what a PERF_RECORD_CGROUP says. */
void cgroup_filter_announce(struct cgroup_filter *filter, uint64_t id, const char *host_path);

/*
 * Meets the processes of the cgroups that the last survey found, until the deadline. One that has
 * been idle since before pmud may wake and exit before its first sample is seen.
 */
void cgroup_filter_canvass(struct cgroup_filter *filter, struct inspector *inspector,
                           uint64_t deadline_ns);

/* Looks at a few members, and forgets those that have been removed. */
void cgroup_filter_prune(struct cgroup_filter *filter);

static inline const struct sampled_cgroup *cgroup_filter_find(const struct cgroup_filter *filter,
                                                              uint64_t id)
{
	return id_map_get(&filter->by_id, id);
}
