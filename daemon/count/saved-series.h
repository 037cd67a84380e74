/*
 * The encoding of series in the saved state. A run is a sequence of series that ends with a 0, and
 * describes each profile only once. docs/saved-state.md gives the format.
 */
#pragma once

#include "daemon/count/plan.h"
#include "daemon/count/series.h"
#include "daemon/state/serialize.h"
#include "lib/base/id-map.h"

/* Writes one run. */
struct series_writer {
	struct buffer *out;
	const struct profile **profiles;
	size_t n_profiles;
};

void series_writer_add(struct series_writer *writer, const struct series *series,
                       const struct totals *totals, bool shared);

/* Ends the run. */
void series_writer_finish(struct series_writer *writer);

/* One series as it was read back. Its totals are mapped to the profile that is now in force. */
struct saved_series {
	char *path;
	uint64_t cgroup_id;
	bool from_creation;
	/* The shared back end was counting it. */
	bool shared;
	/* CLOCK_MONOTONIC. */
	uint64_t refreshed_ns;
	uint64_t gone_ns;
	/*
	 * The totals in the checkpoint, and in the last update. At least one of them is not empty.
	 */
	struct totals checkpointed;
	struct totals updated;
	/* The totals of the events in the cgroup's files, or NULL. */
	struct cgroup_stats *stats;
	/* A series has been restored from this one. */
	bool claimed;
	struct saved_series *next_in_cgroup;
};

struct saved_set {
	struct saved_series **items;
	size_t count;
	struct id_map by_cgroup;
};

void saved_set_deinit(struct saved_set *set);

/* Reads one run. Series of profiles that the plan lacks are left out. */
void saved_set_read(struct saved_set *set, struct deserializer *in, const struct plan *plan,
                    bool is_update);

struct saved_series *saved_set_find(const struct saved_set *set, uint64_t cgroup_id,
                                    const struct profile *profile);

static inline struct totals *saved_series_latest(struct saved_series *saved)
{
	return saved->updated.profile ? &saved->updated : &saved->checkpointed;
}
