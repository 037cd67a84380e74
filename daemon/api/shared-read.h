/*
 * The last answer to a Read, kept for identical calls that had already arrived when its counters
 * were read. It is not a cache: a call that arrives later never gets it. It is only for callers
 * that may see everything, and for an answer so short that it does no harm in the queue of
 * each.
 */
#pragma once

#include "daemon/varlink/call.h"

struct shared_read {
	/* The parameters of the call that was answered. NULL while there is no answer. */
	json_t *parameters;
	bool more;
	/* CLOCK_MONOTONIC. */
	uint64_t began_ns;
	struct buffer *replies;
	size_t count;
	size_t size;
	/* The last reply has been added. */
	bool complete;
	struct event *expiry;
};

int shared_read_init(struct shared_read *shared, struct event_base *base);
void shared_read_deinit(struct shared_read *shared);
void shared_read_clear(struct shared_read *shared);

/* Call it before any counter is read for the call. */
int shared_read_begin(struct shared_read *shared, const struct call *call);

/* Returns false, and drops the answer, if it has become too long to keep. */
bool shared_read_add(struct shared_read *shared, const struct buffer *reply, bool last);

/* Whether the call may have this answer. */
bool shared_read_matches(const struct shared_read *shared, const struct call *call);
int shared_read_send(const struct shared_read *shared, const struct call *call);
