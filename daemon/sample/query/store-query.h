/*
 * The part of the history that a caller has asked for. It points into the history, which must not
 * change meanwhile: so it is made and used in a worker, on the worker's own copy.
 *
 * Periods of different events cannot be added up, so it takes each kind from one origin.
 */
#pragma once

#include "daemon/sample/sampling.h"

struct store_query_params {
	/* A path, a glob or a unit name. Descendants are included. */
	const char *cgroup;
	/* A bit for each enum sample_kind. It is enough that one of them is sampled. */
	uint32_t kinds;
	/* How far back, or 0 for all that there is. */
	uint64_t span_ns;
	/* An origin's name or an event's, or NULL for the origin that has most to say. */
	const char *event;
	/* What a tenant may see, or NULL. It is not told how much the whole host has lost. */
	const struct profile_filter *tenant;
	/* CLOCK_THREAD_CPUTIME_ID: when to give up looking for the cgroups, or 0 for never. */
	uint64_t deadline_ns;
};

struct store_query {
	struct sampling *sampling;
	const char *name;
	bool for_tenant;
	/* None if there are no samples, and the notes then say why. */
	const struct track **tracks;
	size_t n_tracks;
	/* For each kind, or NULL. */
	const struct event_set *event_sets[N_SAMPLE_KINDS];
	/* That have samples in it. */
	size_t n_cgroups;
	/* CLOCK_MONOTONIC. */
	uint64_t from_ns;
	uint64_t to_ns;
	/* Added to those, or to a record's time, it gives CLOCK_REALTIME. */
	uint64_t realtime_offset_ns;
	struct gap_counts missing;
	/* Sentences on what it lacks. */
	struct text_list notes;
};

/*
 * Fails with -EINVAL for a bad pattern, with -ETIME past the deadline, and with -ENODATA if the
 * cgroup is not sampled or cannot be. The query's strings must outlive it.
 */
int store_query_init(struct store_query *store_query, struct sampling *sampling,
                     const struct store_query_params *query, struct pmud_error *error);
void store_query_deinit(struct store_query *store_query);

/* source, cgroups, fromNs, toNs and throttled, as io.pmud.reports describes them. */
void store_query_write_json(const struct store_query *store_query, struct buffer *out);
