#include "cli/serve/body.h"

#include <errno.h>

void body_init(struct body *body, bool compressed)
{
	*body = (struct body){ .bytes = evbuffer_new(),
		               .compressor = compressed ? compressor_new() : NULL };
	body->failed = !body->bytes || (compressed && !body->compressor);
}

void body_deinit(struct body *body)
{
	compressor_free(body->compressor);
	buffer_deinit(&body->pending);
	if (body->bytes)
		evbuffer_free(body->bytes);
	*body = (struct body){};
}

static int pass_on(struct body *body, bool last)
{
	const struct buffer *pending = &body->pending;

	if (body->failed || pending->failed)
		return -ENOMEM;
	if (body->compressor)
		return compressor_write(body->compressor, pending, last, body->bytes);
	return evbuffer_add(body->bytes, buffer_text(pending), pending->length) < 0 ? -ENOMEM : 0;
}

void body_flush(struct body *body)
{
	body->failed = pass_on(body, false) < 0;
	buffer_clear(&body->pending);
}

int body_finish(struct body *body)
{
	return pass_on(body, true);
}
