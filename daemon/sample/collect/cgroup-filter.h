/*
 * The existing cgroups that a profile covers, by the ID that samples carry. A sample whose cgroup
 * is not here is dropped.
 *
 * New cgroups come from PERF_RECORD_CGROUP, in time order with the samples. So a cgroup is known
 * before its first sample, however briefly it exists, and no cgroup needs a watch or a descriptor.
 * There is no record for a removal, so the cgroups are checked a few at a time.
 */
#pragma once

#include "daemon/host/cgroupfs.h"
#include "daemon/names/name-table.h"
#include "daemon/sample/store/cgroup-accounts.h"
#include "daemon/sample/store/sample-totals.h"

struct sampled_cgroup {
	TAILQ_ENTRY(sampled_cgroup) link;
	struct cgroup_key key;
	struct cgroup_coverage covered;
	struct total_refs totals;
	/* CLOCK_MONOTONIC: for each kind that it is covered for, since when. */
	uint64_t covered_ns[N_SAMPLE_KINDS];
	/*
	 * It was gone at the last check. It is kept until the next check, since a ring may still
	 * have samples of it.
	 */
	bool missing;
	/* For the symbol fetcher: one of its processes that was recently running, or 0. */
	uint32_t living_pid;
	char path[];
};

struct cgroup_filter {
	const struct cgroupfs *hierarchy;
	struct name_table *names;
	const struct coverage *coverage;
	struct sample_totals *totals;
	struct id_map by_id;
	/* In the order in which they are next checked. */
	TAILQ_HEAD(sampled_cgroup_list, sampled_cgroup) cgroups;
	/* When cgroup_filter_prune() last ran (CLOCK_MONOTONIC), and the new cgroups since. */
	uint64_t pruned_ns;
	size_t n_added;
	/* CLOCK_MONOTONIC: when the coverage last grew to include further paths. */
	uint64_t widened_ns;
	/* A cgroup may have been missed, so the hierarchy should be walked. */
	bool stale;
	/* Why the last walk could not list some cgroup, or empty. */
	struct pmud_error walk_problem;
};

void cgroup_filter_init(struct cgroup_filter *filter, const struct cgroupfs *hierarchy,
                        struct name_table *names, const struct coverage *coverage,
                        struct sample_totals *totals);
void cgroup_filter_deinit(struct cgroup_filter *filter);

/* Applies a changed coverage to every cgroup. It sets stale if more cgroups may be covered now. */
void cgroup_filter_update(struct cgroup_filter *filter, const struct coverage *before);

/* Walks the hierarchy, and adds the covered cgroups that the filter lacks. */
void cgroup_filter_walk(struct cgroup_filter *filter);

/* Adds the cgroup of a PERF_RECORD_CGROUP, if it is covered. */
void cgroup_filter_add_new(struct cgroup_filter *filter, uint64_t id, const char *host_path);

/* Checks a few cgroups for each second since the last call, and forgets those that are gone. */
void cgroup_filter_prune(struct cgroup_filter *filter, uint64_t now_ns);

static inline struct sampled_cgroup *cgroup_filter_find(const struct cgroup_filter *filter,
                                                        uint64_t id)
{
	return id_map_get(&filter->by_id, id);
}
