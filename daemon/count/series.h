/* The totals of one profile in one cgroup or device, from the first count until they are forgotten.
 */
#pragma once

#include "daemon/count/backend.h"
#include "daemon/count/fair-share.h"

#include <sys/queue.h>

/* A device's series has its name for a path, and this for a cgroup ID. */
#define SERIES_DEVICE_ID UINT64_MAX

struct series {
	/* Never reused, so that a watcher can tell a series from its successor. */
	uint64_t serial;
	struct profile *profile;
	char *path;
	size_t path_length;
	uint64_t cgroup_id;
	/* Counting began because the cgroup was made, not because a profile changed. */
	bool born;

	/* NULL once the cgroup is gone, and final holds what it had. */
	struct meter *meter;
	struct totals final;
	/* CLOCK_MONOTONIC. */
	uint64_t refreshed_ns;
	uint64_t gone_ns;
	/* One moment by both clocks, so that setting the time does not change how long ago that
	 * was. */
	uint64_t made_ns;
	uint64_t made_realtime_ns;

	/* For metrics that the totals themselves do not serve: see series_reading_of_totals(). */
	struct totals common_start;
	uint64_t common_start_ns;
	/*
	 * What clients were told before a restart. An estimate that is made again may come out
	 * lower.
	 */
	struct totals floor;
	/* Stands for the totals as they were last saved, or is 0. */
	uint64_t saved_digest;

	TAILQ_ENTRY(series) link;
	struct series *next_in_cgroup;
	struct share_member share;
};

/* It has no meter yet. */
int series_new(struct profile *profile, const struct cgroup_identity *cgroup, struct series **ret);
void series_free(struct series *series);

int series_attach(struct series *series, struct backend *backend, uint64_t created_ns,
                  const struct resume_point *from);

/* Both keep the totals. */
int series_move(struct series *series, struct backend *backend, const struct cpus *cpus);
int series_set_profile(struct series *series, struct profile *profile, const struct cpus *cpus);

/* Takes the final totals and lets go of the meter. */
int series_end(struct series *series, const struct cpus *cpus);

/* The totals as the meter has them, with rows for CPUs if per_cpu. */
int series_collect(const struct series *series, const struct cpus *cpus, bool per_cpu,
                   struct totals *ret);

/* The same, just after a refresh. If a metric needs a new common start, that moment becomes it. */
int series_totals(struct series *series, const struct cpus *cpus, bool per_cpu, struct totals *ret);

/* From a CLOCK_REALTIME start of one of its totals to the last refresh. */
double series_seconds_since(const struct series *series, uint64_t since_ns);

static inline bool series_is_gone(const struct series *series)
{
	return !series->meter;
}

/* other may be NULL. */
static inline bool series_same_cgroup(const struct series *series, const struct series *other)
{
	return other && series->cgroup_id == other->cgroup_id;
}

DEFINE_CLEANUP(struct series *, series_free)
