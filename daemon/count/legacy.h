/* Series in the saved state: writing them, and what the last daemon left of them. */
#pragma once

#include "base/id-map.h"
#include "count/plan.h"
#include "count/series.h"
#include "state/codec.h"

/* One run of series. It describes each profile only once. */
struct legacy_writer {
	struct buffer *out;
	const struct profile **profiles;
	size_t n_profiles;
};

void legacy_write(struct legacy_writer *writer, const struct series *series,
                  const struct totals *totals, bool shared);

/* Ends the run. */
void legacy_writer_finish(struct legacy_writer *writer);

/* One saved series. Its totals have been put under the profile that is now in force. */
struct bequest {
	char *path;
	uint64_t cgroup_id;
	bool born;
	bool shared;
	/* CLOCK_MONOTONIC. */
	uint64_t refreshed_ns;
	uint64_t gone_ns;
	/* As in the checkpoint, and as in the last update. At least one is not empty. */
	struct totals checkpointed;
	struct totals updated;
	/* A series has gone on from it. */
	bool claimed;
	struct bequest *next_in_cgroup;
};

struct legacy {
	struct bequest **items;
	size_t count;
	struct id_map by_cgroup;
};

void legacy_deinit(struct legacy *legacy);

/* Reads one run. Series of profiles that the plan lacks are left out. */
void legacy_read(struct legacy *legacy, struct reader *in, const struct plan *plan, bool is_update);

struct bequest *legacy_find(const struct legacy *legacy, uint64_t cgroup_id,
                            const struct profile *profile);

static inline struct totals *bequest_latest(struct bequest *bequest)
{
	return bequest->updated.profile ? &bequest->updated : &bequest->checkpointed;
}
