/*
 * Counters over time, as the replies of io.pmud.history.Query. The daemon's workers and
 * `pmuctl --input` both answer with this, so the two cannot differ.
 */
#pragma once

#include "lib/history/cgroups.h"

/* As a step: one interval for the whole window, across any gaps in it. */
#define COUNTER_STEP_WHOLE UINT64_MAX

struct counter_query {
	struct history_scope scope;
	/* 0 for the intervals as they are kept. */
	uint64_t step_ns;
	/* If not 0, and step_ns is: a round step is chosen that gives about this many at most. */
	uint64_t intervals_max;
	/* Each reading says behind which cgroups it waited. */
	bool with_waits;
	/* A reply is ended once it is this long, and another follows. 0 for a single reply. */
	size_t part_size;
	/* Gets each reply, a JSON object. A result other than 0 ends the query, and is returned. */
	int (*reply)(void *userdata, const struct buffer *json, bool continues);
	void *userdata;
};

/*
 * A window in which nothing was recorded gives a reply without intervals. Fails with -EINVAL for a
 * bad pattern, and with the cause in db->error.
 */
int counter_query_run(struct history_db *db, const struct counter_query *query);
