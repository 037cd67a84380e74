#include "lib/export/gzip.h"

#include <stdint.h>
#include <stdlib.h>

enum {
	OUTPUT_STEP_SIZE = 16 * 1024
};

#ifdef HAVE_ISAL

#include <isa-l/igzip_lib.h>

struct gzip {
	struct isal_zstream stream;
	uint8_t level_buffer[];
};

struct gzip *gzip_new(enum gzip_level level)
{
	const uint32_t size = level == GZIP_FAST ? ISAL_DEF_LVL1_SMALL : ISAL_DEF_LVL3_LARGE;
	struct gzip *gzip = malloc(sizeof(*gzip) + size);

	if (!gzip)
		return NULL;
	isal_deflate_init(&gzip->stream);
	gzip->stream.gzip_flag = IGZIP_GZIP;
	gzip->stream.level = level == GZIP_FAST ? 1 : 3;
	gzip->stream.level_buf = gzip->level_buffer;
	gzip->stream.level_buf_size = size;
	return gzip;
}

void gzip_free(struct gzip *gzip)
{
	free(gzip);
}

/* Returns whether it must be called again, with more room for output. */
static bool deflate_step(struct isal_zstream *stream, bool is_last)
{
	stream->end_of_stream = is_last;
	isal_deflate(stream);
	return is_last ? stream->internal_state.state != ZSTATE_END : stream->avail_in > 0;
}

#else

#include <zlib.h>

enum {
	/* Adding 16 to the window size makes zlib write a gzip header. */
	GZIP_WINDOW_BITS = MAX_WBITS + 16
};

struct gzip {
	z_stream stream;
};

struct gzip *gzip_new(enum gzip_level level)
{
	const int zlib_level = level == GZIP_FAST ? Z_BEST_SPEED : Z_DEFAULT_COMPRESSION;
	/*
	 * zlib rewrites its hash table every 32 KiB, and a small table compresses Prometheus
	 * metrics just as well as a large one.
	 */
	const int memory_level = level == GZIP_FAST ? 6 : 8;
	struct gzip *gzip = calloc(1, sizeof(*gzip));

	if (gzip && deflateInit2(&gzip->stream, zlib_level, Z_DEFLATED, GZIP_WINDOW_BITS,
	                         memory_level, Z_DEFAULT_STRATEGY) == Z_OK)
		return gzip;
	free(gzip);
	return NULL;
}

void gzip_free(struct gzip *gzip)
{
	if (gzip)
		deflateEnd(&gzip->stream);
	free(gzip);
}

static bool deflate_step(z_stream *stream, bool is_last)
{
	deflate(stream, is_last ? Z_FINISH : Z_NO_FLUSH);
	return stream->avail_out == 0;
}

#endif

/*
 * The streams of both libraries have next_in, avail_in, next_out and avail_out. Given room for
 * output, neither library can fail.
 */
void gzip_compress(struct gzip *gzip, struct buffer *in, bool is_last, struct buffer *out)
{
	gzip->stream.next_in = (uint8_t *)buffer_text(in);
	gzip->stream.avail_in = (uint32_t)in->length;
	for (bool more = true; more;) {
		char *room = buffer_room(out, OUTPUT_STEP_SIZE);

		if (!room)
			break;
		gzip->stream.next_out = (uint8_t *)room;
		gzip->stream.avail_out = OUTPUT_STEP_SIZE;
		more = deflate_step(&gzip->stream, is_last);
		buffer_commit(out, (char *)gzip->stream.next_out);
	}
	if (in->failed)
		out->failed = true;
	buffer_clear(in);
}
