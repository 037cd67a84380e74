/*
 * The reply to a change of profiles. Its caller expects the names of existing containers to work at
 * once, so the reply is held back while they are first read. The event loop goes on meanwhile.
 */
#pragma once

#include "daemon/count/counting.h"
#include "daemon/varlink/call.h"

/* It is part of the connection's stream, and starts zeroed but for the first two members. */
struct settled_reply {
	/* A JSON object, or empty. */
	struct buffer parameters;
	/* Otherwise the stream ends with this reply. */
	bool continues;

	struct call call;
	const struct name_table *names;
	struct event *timer;
	/* CLOCK_MONOTONIC. */
	uint64_t began_ns;
};

/* Sends it now or later. Either way that may end the stream, and so free the reply. */
int settled_reply_send(struct settled_reply *reply, const struct call *call,
                       const struct counting *counting);
void settled_reply_deinit(struct settled_reply *reply);
