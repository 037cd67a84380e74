/*
 * The last answer to a Read, for the clients that were already waiting when it was taken. That is
 * no cache: a request that is heard after the reading began never gets it. It is only for
 * callers who see everything.
 */
#pragma once

#include "daemon/varlink/call.h"

struct recent_answer {
	/* The question. NULL while there is no answer. */
	json_t *parameters;
	bool more;
	/* CLOCK_MONOTONIC. */
	uint64_t began_ns;
	struct buffer *replies;
	size_t count;
	bool whole;
	struct event *expiry;
};

int recent_answer_init(struct recent_answer *recent, struct event_base *base);
void recent_answer_deinit(struct recent_answer *recent);
void recent_answer_clear(struct recent_answer *recent);

/* To be called before any counter is read for the call. */
int recent_answer_begin(struct recent_answer *recent, const struct call *call);

/* Takes the reply's memory. */
void recent_answer_add(struct recent_answer *recent, struct buffer *reply, bool last);

bool recent_answer_fits(const struct recent_answer *recent, const struct call *call);
int recent_answer_send(const struct recent_answer *recent, const struct call *call);
