/*
 * A series: the totals of one profile in one cgroup or device. While it is live, a back end's meter
 * has the totals. When the cgroup or device is removed, the series keeps the final ones.
 */
#pragma once

#include "daemon/count/backend.h"
#include "daemon/count/cgroup-stats.h"
#include "daemon/count/fair-share.h"

#include <sys/queue.h>

/* A device's series has its name for a path, and this for a cgroup ID. */
#define SERIES_DEVICE_ID UINT64_MAX

struct series {
	/* Every reading touches the members down to floor, so they come first. */
	struct profile *profile;
	/* The meter and its back end are NULL once the cgroup is gone. */
	struct meter *meter;
	struct backend *backend;
	/* CLOCK_MONOTONIC. */
	uint64_t refreshed_ns;
	char *path;
	size_t path_length;
	uint64_t cgroup_id;
	/* The path is the same in JSON. */
	bool path_is_plain;
	/*
	 * Whether its profile selects the cgroup depends on a name that is pending. It counts, so
	 * that nothing is lost if so, but no selection has it.
	 */
	bool awaits_name;
	uint32_t n_refs;
	/* Held in the name table. NULL unless the cgroup is in a pod or a container. */
	const struct container_names *names;
	/* NULL unless the profile has events that come from the cgroup's files. */
	struct cgroup_stats *stats;
	/* A hash of the totals as they were last saved, or 0. */
	uint64_t saved_hash;
	/*
	 * The values that were sent to clients before a restart. Totals never go below them, though
	 * an estimate that is computed again may come out lower.
	 */
	struct totals floor;

	/* Never reused, so that a watcher can tell a series from its successor. */
	uint64_t serial;
	/* Counting began when the cgroup was created, and not later, when a profile changed. */
	bool from_creation;
	/* The last totals of a cgroup that has gone. */
	struct totals final;
	struct wait_totals *final_waits;
	/* CLOCK_MONOTONIC. 0 while the series is live. */
	uint64_t gone_ns;
	/*
	 * When the series was made, by both clocks, so that setting the time does not change its
	 * age.
	 */
	uint64_t made_ns;
	uint64_t made_realtime_ns;

	/*
	 * The totals at the common start, and its CLOCK_REALTIME: see series_reading_of_totals().
	 */
	struct totals common_start;
	uint64_t common_start_ns;
	/* A client has asked for its counts on each CPU, so those must not fall at a restart
	 * either. */
	bool read_per_cpu;

	TAILQ_ENTRY(series) link;
	struct series *next_in_cgroup;
	struct share_member share;
};

/* The new series has no meter until series_attach(). */
int series_new(struct profile *profile, const struct cgroup_identity *cgroup, struct series **ret);

/* For the owner. It stops the series at once, though a reference keeps its name in memory. */
void series_free(struct series *series);

struct series *series_ref(struct series *series);
void series_unref(struct series *series);

/* from may be NULL, to start at zero. created_ns is as in struct cgroup_identity. */
int series_attach(struct series *series, struct backend *backend, uint64_t created_ns,
                  const struct resume_point *from);

/* These change the back end and the profile. Both keep the totals. */
int series_move(struct series *series, struct backend *backend);
int series_set_profile(struct series *series, struct profile *profile);

/* Reads the final totals, and detaches the meter. */
int series_end(struct series *series);

/* The totals as the meter has them, with rows for CPUs if per_cpu. */
int series_collect(const struct series *series, const struct cpus *cpus, bool per_cpu,
                   struct totals *ret);

/* The same, just after a refresh. If a metric needs a new common start, these totals become it. */
int series_totals(struct series *series, const struct cpus *cpus, bool per_cpu, struct totals *ret);

/* The time from the CLOCK_REALTIME start of one of its totals to the last refresh. */
double series_seconds_since(const struct series *series, uint64_t since_ns);

static inline bool series_is_gone(const struct series *series)
{
	return !series->meter;
}

/* Why the cgroup has waited since the series was made, or NULL. See counting_refresh_waits(). */
static inline const struct wait_totals *series_waits(const struct series *series)
{
	return series->meter ? series->meter->waits : series->final_waits;
}

/* other may be NULL. */
static inline bool series_same_cgroup(const struct series *series, const struct series *other)
{
	return other && series->cgroup_id == other->cgroup_id;
}

DEFINE_CLEANUP(struct series *, series_free)
