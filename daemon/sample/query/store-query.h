/*
 * Selects the streams of the sample store that a caller has asked for, and notes what they lack.
 * The result points into the store, which must not change meanwhile. So a query is made and used in
 * a worker, on the worker's own copy.
 *
 * The periods of different events cannot be added up, so a query takes each kind of sample from
 * only one set of events.
 */
#pragma once

#include "daemon/sample/sampling.h"

struct store_query_params {
	/* A path, a glob or a unit name. Descendants are included. */
	const char *cgroup;
	/* A mask of sample kinds. It is enough that one of them is sampled. */
	uint32_t kinds;
	/* CLOCK_MONOTONIC: the present, and the end of the time, or 0 if that is the present. */
	uint64_t now_ns;
	uint64_t to_ns;
	/* How far back from the present, or 0 for all that there is. */
	uint64_t span_ns;
	/* Summed samples will not do. */
	bool needs_raw;
	/*
	 * The name of a set of events or of one event, or NULL for the set that most streams are
	 * of.
	 */
	const char *event;
	/*
	 * For a tenant, which is a client that is neither root nor in the group pmud: the profiles
	 * that it may see. Otherwise NULL. A tenant does not get the host's count of lost samples.
	 */
	const struct profile_filter *tenant;
	/* CLOCK_THREAD_CPUTIME_ID: when to give up looking for the cgroups, or 0 for never. */
	uint64_t deadline_ns;
};

struct store_query {
	struct sampling *sampling;
	const char *name;
	bool for_tenant;
	/* None if there are no samples, and the notes then say why. */
	const struct store_stream **streams;
	size_t n_streams;
	/* The set of events that was chosen for each kind, or NULL. */
	const struct event_set *event_sets[N_SAMPLE_KINDS];
	/* The number of cgroups that the streams belong to. */
	size_t n_cgroups;
	/* CLOCK_MONOTONIC. */
	uint64_t from_ns;
	uint64_t to_ns;
	/* An off-CPU sample counts for the part of its sleep that lies between those two. */
	bool cuts_sleeps;
	/* None of the selected samples from this time on has been evicted or has expired. */
	uint64_t whole_ns;
	/* The chunks of earlier generations are left out. */
	uint64_t first_generation;
	/* See worker_fetch_run(). */
	uint64_t wait_ns;
	/* Added to from_ns, to_ns, or a record's time, it gives CLOCK_REALTIME. */
	uint64_t realtime_offset_ns;
	struct gap_counts missing;
	/* Sentences for the user, on what is missing. */
	struct text_list notes;
};

/*
 * Fails with -EINVAL for a bad pattern, with -ETIME past the deadline, and with -ENODATA if the
 * cgroup is not sampled or cannot be. The parameters' strings must outlive the query.
 */
int store_query_init(struct store_query *query, struct sampling *sampling,
                     const struct store_query_params *params, struct pmud_error *error);
void store_query_deinit(struct store_query *query);

/* Writes source, cgroups, fromNs, toNs, durationNs and throttled, as io.pmud.reports describes
 * them. */
void store_query_write_json(const struct store_query *query, struct buffer *out);
