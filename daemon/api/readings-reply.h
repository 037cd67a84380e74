/*
 * The answer to a Read, or one interval of a Watch: readings as JSON, in as many replies as needed.
 */
#pragma once

#include "daemon/api/reading-json.h"
#include "daemon/api/shared-read.h"

struct readings_reply {
	const struct call *call;
	bool per_cpu;
	uint64_t time_ns;
	/* 0 for totals. Otherwise this is an interval, and the stream goes on after it. */
	uint64_t elapsed_ns;
	struct buffer text;
	struct reading_json json;
	/* If set, it gets a copy of each reply. */
	struct shared_read *shared;
};

void readings_reply_deinit(struct readings_reply *reply);

/*
 * Adds the series' totals or, unless before is NULL, their differences from those. Both functions
 * end the call with an error if a limit is exceeded.
 */
int readings_reply_add(struct readings_reply *reply, const struct series *series,
                       const struct totals *now, const struct totals *before);
int readings_reply_finish(struct readings_reply *reply);
