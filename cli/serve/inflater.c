#include "cli/serve/inflater.h"

#include <errno.h>
#include <stdlib.h>
#include <zlib.h>

enum {
	PIECE_SIZE = 64 * 1024,
	/* Adding 16 to the window size makes zlib expect a gzip header. */
	GZIP_WINDOW_BITS = MAX_WBITS + 16
};

struct inflater {
	z_stream stream;
	struct evbuffer *compressed;
};

struct inflater *inflater_new(struct evbuffer *compressed)
{
	struct inflater *inflater = calloc(1, sizeof(*inflater));

	if (!inflater)
		return NULL;
	inflater->compressed = evbuffer_new();
	if (inflater->compressed && evbuffer_add_buffer(inflater->compressed, compressed) == 0 &&
	    inflateInit2(&inflater->stream, GZIP_WINDOW_BITS) == Z_OK)
		return inflater;
	inflater_free(inflater);
	return NULL;
}

void inflater_free(struct inflater *inflater)
{
	if (!inflater)
		return;
	inflateEnd(&inflater->stream);
	if (inflater->compressed)
		evbuffer_free(inflater->compressed);
	free(inflater);
}

int inflater_read(struct inflater *inflater, struct evbuffer *out)
{
	z_stream *stream = &inflater->stream;
	struct evbuffer_iovec piece;
	int status = Z_OK;

	if (evbuffer_reserve_space(out, PIECE_SIZE, &piece, 1) < 1)
		return -ENOMEM;
	stream->next_out = piece.iov_base;
	stream->avail_out = (uInt)piece.iov_len;
	while (status == Z_OK && stream->avail_out > 0) {
		struct evbuffer_iovec input = {};

		evbuffer_peek(inflater->compressed, -1, NULL, &input, 1);
		stream->next_in = input.iov_base;
		stream->avail_in = (uInt)input.iov_len;
		status = inflate(stream, Z_NO_FLUSH);
		evbuffer_drain(inflater->compressed, input.iov_len - stream->avail_in);
	}
	piece.iov_len -= stream->avail_out;
	evbuffer_commit_space(out, &piece, 1);
	if (status == Z_STREAM_END)
		return 0;
	return status == Z_OK ? 1 : -ENOMEM;
}

size_t inflater_size(const struct inflater *inflater)
{
	return evbuffer_get_length(inflater->compressed);
}
