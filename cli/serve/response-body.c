#include "cli/serve/response-body.h"

#include <errno.h>

void response_body_init(struct response_body *body, bool is_compressed)
{
	*body = (struct response_body){ .bytes = evbuffer_new() };
	body->gzip = is_compressed ? gzip_new(GZIP_FAST) : NULL;
	body->failed = !body->bytes || (is_compressed && !body->gzip);
}

void response_body_deinit(struct response_body *body)
{
	gzip_free(body->gzip);
	buffer_deinit(&body->pending);
	buffer_deinit(&body->compressed);
	if (body->bytes)
		evbuffer_free(body->bytes);
}

void response_body_flush(struct response_body *body, bool is_last)
{
	struct buffer *ready = body->gzip ? &body->compressed : &body->pending;

	if (body->failed) {
		buffer_clear(&body->pending);
		return;
	}
	if (body->gzip)
		gzip_compress(body->gzip, &body->pending, is_last, ready);
	if (ready->failed || evbuffer_add(body->bytes, buffer_text(ready), ready->length) < 0)
		body->failed = true;
	buffer_clear(ready);
}

void response_body_record_part(struct response_body *body, struct gzip_part *next)
{
	if (!body->failed)
		gzip_record_part(body->gzip, &body->pending, next, &body->compressed);
}

void response_body_repeat_part(struct response_body *body, struct gzip_part *part)
{
	if (!body->failed)
		gzip_repeat_part(body->gzip, &body->pending, part, &body->compressed);
}

int response_body_finish(struct response_body *body)
{
	response_body_flush(body, true);
	return body->failed ? -ENOMEM : 0;
}
