/*
 * The body of a reply, compressed or not. Writers append to pending and drain it often, so the
 * plain text is compressed while it is still in the cache. A failure sticks until
 * response_body_finish().
 */
#pragma once

#include "cli/serve/compressor.h"

enum {
	BODY_PENDING_SIZE = 64 * 1024
};

struct response_body {
	struct buffer pending;
	struct evbuffer *bytes;
	/* NULL if it is sent as it is. */
	struct compressor *compressor;
	bool failed;
};

void response_body_init(struct response_body *body, bool compressed);
void response_body_deinit(struct response_body *body);

void response_body_flush(struct response_body *body);

static inline void response_body_flush_if_full(struct response_body *body)
{
	if (body->pending.length >= BODY_PENDING_SIZE)
		response_body_flush(body);
}

/* Leaves the whole body in bytes. Only -ENOMEM. */
int response_body_finish(struct response_body *body);
