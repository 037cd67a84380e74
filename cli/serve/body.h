/*
 * The body of a reply, compressed or not. Writers append to pending and drain it often, so the
 * plain text is compressed while it is still in the cache. A failure sticks until body_finish().
 */
#pragma once

#include "cli/serve/compressor.h"

enum {
	BODY_PENDING_SIZE = 64 * 1024
};

struct body {
	struct buffer pending;
	struct evbuffer *bytes;
	/* NULL if it is sent as it is. */
	struct compressor *compressor;
	bool failed;
};

void body_init(struct body *body, bool compressed);
void body_deinit(struct body *body);

void body_flush(struct body *body);

static inline void body_drain(struct body *body)
{
	if (body->pending.length >= BODY_PENDING_SIZE)
		body_flush(body);
}

/* Leaves the whole body in bytes. Only -ENOMEM. */
int body_finish(struct body *body);
