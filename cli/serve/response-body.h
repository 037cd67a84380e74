/*
 * The body of an HTTP response, optionally compressed. Writers append to pending and flush often,
 * so that text is compressed while it is still in the CPU's cache. A failed allocation is
 * remembered, and response_body_finish() reports it.
 */
#pragma once

#include "lib/export/gzip.h"

#include <event2/buffer.h>

enum {
	RESPONSE_BODY_FLUSH_SIZE = 64 * 1024
};

struct response_body {
	struct buffer pending;
	/* NULL if the body is not compressed. */
	struct gzip *gzip;
	struct buffer compressed;
	struct evbuffer *bytes;
	bool failed;
};

void response_body_init(struct response_body *body, bool is_compressed);
void response_body_deinit(struct response_body *body);

/* Moves what is pending into bytes. is_last ends the compressed stream. */
void response_body_flush(struct response_body *body, bool is_last);

static inline void response_body_flush_if_full(struct response_body *body)
{
	if (body->pending.length >= RESPONSE_BODY_FLUSH_SIZE)
		response_body_flush(body, false);
}

/* gzip_record_part() and gzip_repeat_part(), for a body that is compressed. */
void response_body_record_part(struct response_body *body, struct gzip_part *next);
void response_body_repeat_part(struct response_body *body, struct gzip_part *part);

/* Leaves the whole body in bytes. Fails only with -ENOMEM. */
int response_body_finish(struct response_body *body);
