/*
 * The samples that a call asks for and that the caller may see, as a record_source.
 *
 * If the sample store has all of them, they are replayed as the kernel wrote them, and the bounds
 * are exact. Otherwise they come from the history, to which the worker adds what is still in
 * memory.
 */
#pragma once

#include "daemon/api/history-access.h"
#include "daemon/history/sum-worker.h"
#include "daemon/sample/query/replay.h"
#include "daemon/varlink/call.h"
#include "lib/export/export-input.h"
#include "lib/history/sample-source.h"

/* Picks the cgroups whose unwritten samples a call may need. */
struct cgroup_choice {
	struct pattern pattern;
	struct profile_filter tenant;
	const struct sampling *sampling;
};

/* What a call adds to the history. It must outlive that, and must not move. */
struct call_samples {
	struct cgroup_choice choice;
	struct unwritten_samples unwritten;
};

struct sample_query {
	/* One of the two below. */
	struct record_source *source;
	struct store_query store_query;
	struct replay replay;
	struct sample_source kept;

	struct sample_recorder *samples;
	struct history_db *db;
	struct tenant_history tenant;
	struct call_samples added;
};

/*
 * Takes the parameters cgroup, event, sinceMs, fromNs, toNs and consecutive. kinds is a mask. It
 * may answer the call with an error. The query must be zeroed, and must not move.
 */
int sample_query_init(struct sample_query *query, const struct call *call,
                      struct sample_recorder *samples, uint32_t kinds, bool needs_raw);
void sample_query_deinit(struct sample_query *query);

/* Writes source, cgroups, fromNs, toNs, durationNs and throttled. */
void sample_query_write_json(const struct sample_query *query, struct buffer *out);

/* Sets the window, and how to get dates from the records' times. */
void sample_query_set_times(const struct sample_query *query, struct export_options *options);

/* For `export history`: adds all that is in memory of the call's cgroups. */
int call_samples_add_all(struct call_samples *added, const struct call *call,
                         struct sample_recorder *samples, struct history_db *db);
void call_samples_deinit(struct call_samples *added);
