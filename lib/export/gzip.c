/* The libraries only deflate. The header and the trailer are written here. */
#include "lib/export/gzip.h"

#include <endian.h>
#include <stdlib.h>
#include <zlib.h>

#ifdef HAVE_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#endif

enum {
	OUTPUT_STEP_SIZE = 16 * 1024
};

struct gzip {
	bool has_header;
	uint32_t crc;
	uint64_t length;
#ifdef HAVE_ISAL
	struct isal_zstream stream;
	uint8_t level_buffer[];
#else
	z_stream stream;
#endif
};

#ifdef HAVE_ISAL

struct gzip *gzip_new(enum gzip_level level)
{
	const uint32_t size = level == GZIP_FAST ? ISAL_DEF_LVL1_SMALL : ISAL_DEF_LVL3_LARGE;
	struct gzip *gzip = malloc(sizeof(*gzip) + size);

	if (!gzip)
		return NULL;
	memset(gzip, 0, offsetof(struct gzip, stream));
	isal_deflate_init(&gzip->stream);
	gzip->stream.level = level == GZIP_FAST ? 1 : 3;
	gzip->stream.level_buf = gzip->level_buffer;
	gzip->stream.level_buf_size = size;
	return gzip;
}

void gzip_free(struct gzip *gzip)
{
	free(gzip);
}

uint32_t gzip_update_crc(uint32_t crc, const char *text, size_t length)
{
	return crc32_gzip_refl(crc, (const uint8_t *)text, length);
}

/* Returns whether it must be called again, with more room for output. */
static bool deflate_step(struct isal_zstream *stream, bool is_last)
{
	stream->end_of_stream = is_last;
	isal_deflate(stream);
	return is_last ? stream->internal_state.state != ZSTATE_END : stream->avail_in > 0;
}

#else

struct gzip *gzip_new(enum gzip_level level)
{
	const int zlib_level = level == GZIP_FAST ? Z_BEST_SPEED : Z_DEFAULT_COMPRESSION;
	/*
	 * zlib rewrites its hash table every 32 KiB, and a small table compresses Prometheus
	 * metrics just as well as a large one.
	 */
	const int memory_level = level == GZIP_FAST ? 6 : 8;
	struct gzip *gzip = calloc(1, sizeof(*gzip));

	/* A negative window size means no header. */
	if (gzip && deflateInit2(&gzip->stream, zlib_level, Z_DEFLATED, -MAX_WBITS, memory_level,
	                         Z_DEFAULT_STRATEGY) == Z_OK)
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

uint32_t gzip_update_crc(uint32_t crc, const char *text, size_t length)
{
	return (uint32_t)crc32_z(crc, (const uint8_t *)text, length);
}

static bool deflate_step(z_stream *stream, bool is_last)
{
	deflate(stream, is_last ? Z_FINISH : Z_NO_FLUSH);
	return stream->avail_out == 0;
}

#endif

void gzip_write_header(struct buffer *out)
{
	/* RFC 1952: the magic number, deflate, no flags, no time, and an unknown system. */
	static const char header[] = "\x1f\x8b\x08\0\0\0\0\0\0\xff";

	buffer_append(out, header, sizeof(header) - 1);
}

void gzip_write_trailer(struct buffer *out, uint32_t crc, uint64_t length)
{
	const uint32_t trailer[] = { htole32(crc), htole32((uint32_t)length) };

	buffer_append(out, (const char *)trailer, sizeof(trailer));
}

/*
 * The streams of both libraries have next_in, avail_in, next_out and avail_out. Given room for
 * output, neither library can fail.
 */
void gzip_compress(struct gzip *gzip, struct buffer *in, bool is_last, struct buffer *out)
{
	if (!gzip->has_header)
		gzip_write_header(out);
	gzip->has_header = true;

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
	gzip->crc = gzip_update_crc(gzip->crc, buffer_text(in), in->length);
	gzip->length += in->length;
	out->failed |= in->failed;
	buffer_clear(in);
	if (is_last)
		gzip_write_trailer(out, gzip->crc, gzip->length);
}
