/* The totals of one profile in one cgroup, from the first count until they are forgotten. */
#pragma once

#include "count/backend.h"
#include "count/totals.h"

struct series {
	/* Never reused, so that a watcher can tell a series from its successor. */
	uint64_t serial;
	struct profile *profile;
	char *path;
	uint64_t cgroup_id;
	/* Counting began because the cgroup was made, not because a profile changed. */
	bool born;

	/* Both are NULL once the cgroup is gone, and final holds what they had. */
	struct cgroup *cgroup;
	struct meter *meter;
	struct totals final;
	/* CLOCK_MONOTONIC. */
	uint64_t gone_ns;

	/* For metrics over events that began at different times: see reading_of_totals(). */
	struct totals common_start;

	TAILQ_ENTRY(series) link;
	struct series *next_in_cgroup;
};

int series_new(struct backend *backend, struct profile *profile, struct cgroup *cgroup,
               struct series **ret);
void series_free(struct series *series);

int series_replan(struct series *series, struct profile *profile, const struct cpus *cpus);

/* Takes the final totals and lets go of the meter. */
int series_end(struct series *series, const struct cpus *cpus);

/* The totals as of the meter's last refresh, with rows for CPUs if per_cpu. */
int series_totals(struct series *series, const struct cpus *cpus, bool per_cpu, struct totals *ret);

static inline bool series_gone(const struct series *series)
{
	return !series->meter;
}
