#include "cli/serve/response-body.h"

#include <errno.h>

void response_body_init(struct response_body *body, bool compressed)
{
	*body = (struct response_body){ .bytes = evbuffer_new(),
		                        .compressor = compressed ? compressor_new() : NULL };
	body->failed = !body->bytes || (compressed && !body->compressor);
}

void response_body_deinit(struct response_body *body)
{
	compressor_free(body->compressor);
	buffer_deinit(&body->pending);
	if (body->bytes)
		evbuffer_free(body->bytes);
	*body = (struct response_body){};
}

static int pass_on(struct response_body *body, bool last)
{
	const struct buffer *pending = &body->pending;

	if (body->failed || pending->failed)
		return -ENOMEM;
	if (body->compressor)
		return compressor_write(body->compressor, pending, last, body->bytes);
	return evbuffer_add(body->bytes, buffer_text(pending), pending->length) < 0 ? -ENOMEM : 0;
}

void response_body_flush(struct response_body *body)
{
	body->failed = pass_on(body, false) < 0;
	buffer_clear(&body->pending);
}

int response_body_finish(struct response_body *body)
{
	return pass_on(body, true);
}
