/*
 * The answer to a Read, or one interval of a Watch: readings as JSON, in as many replies as needed.
 *
 * JSON is written only as fast as the client takes it, a piece at a time, even within one reply.
 * Once the client falls behind, the rest of the readings wait in a backlog.
 */
#pragma once

#include "daemon/api/reading-backlog.h"
#include "daemon/api/reading-json.h"
#include "daemon/api/shared-read.h"
#include "daemon/count/registry.h"

/* The caller fills in the members down to json, and zeroes the rest. */
struct readings_reply {
	/* Its parameters are not used. */
	struct call call;
	bool per_cpu;
	uint64_t time_ns;
	/* 0 for totals. Otherwise this is an interval, and the stream goes on after it. */
	uint64_t elapsed_ns;
	/* If set, it gets a copy of each reply, for as long as it wants them. */
	struct shared_read *shared;
	struct reading_json json;

	/* The one that is being added. On the stack, each call would probe all of its pages. */
	struct series_reading *reading;
	/* What has yet to be sent of the present reply, and how many bytes have been. */
	struct buffer text;
	size_t sent_size;
	/* New readings go to the backlog. */
	bool is_behind;
	struct reading_backlog backlog;
	/* For an answer that must fit in one reply: the size of the backlog as JSON. */
	size_t backlog_json_size;
};

void readings_reply_deinit(struct readings_reply *reply);

/*
 * Adds the series' totals or, unless before is NULL, their differences from those. This and the
 * next three functions end the call with an error if a limit is exceeded.
 */
int readings_reply_add(struct readings_reply *reply, struct series *series,
                       const struct totals *now, const struct totals *before);
int readings_reply_add_totals(struct readings_reply *reply, const struct selection *selection,
                              const struct cpus *cpus);
int readings_reply_finish(struct readings_reply *reply);

/* For as long as the reply is pending, call this whenever the connection has nothing queued. */
int readings_reply_resume(struct readings_reply *reply);

static inline bool readings_reply_is_pending(const struct readings_reply *reply)
{
	return !reading_backlog_is_empty(&reply->backlog);
}
