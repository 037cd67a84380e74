/* The libraries only deflate. The header and the trailer are written here, to cover parts too. */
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

enum deflate_flush {
	FLUSH_NONE,
	/* Ends at a byte's boundary, and forgets the text so far. */
	FLUSH_FULL,
	FLUSH_FINISH,
};

struct gzip {
	bool has_header;
	/* Whether the last text was followed by FLUSH_FULL. */
	bool is_flushed;
	uint32_t crc;
	uint64_t length;
	/* The part that is being recorded, or NULL. */
	struct gzip_part *part;
#ifdef HAVE_ISAL
	struct isal_zstream stream;
	uint8_t level_buffer[];
#else
	z_stream stream;
#endif
};

#ifdef HAVE_ISAL

/*
 * ISA-L 2.30 returns with the upper halves of the AVX registers in use. Until they are cleared, an
 * Intel core stalls at each change between SSE and AVX code, such as ours and memcpy().
 */
static void clear_upper_registers(void)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx"))
		__asm__ volatile("vzeroupper");
#endif
}

/* How common a symbol of RFC 1951 is in metrics, most of which is digits and repeated text. */
static uint64_t symbol_weight(size_t symbol)
{
	if (symbol >= '0' && symbol <= '9')
		return 1024;
	if (symbol > UINT8_MAX)
		return 256;
	return (symbol >= ' ' && symbol <= '~') || symbol == '\n' ? 32 : 1;
}

/* One Huffman code for every stream. To make one for each block would take a fifth longer. */
static struct isal_hufftables *fast_code(void)
{
	/* This and the symbols above it stand for more than 64 bytes, which is about a line. */
	enum {
		FIRST_FAR_DISTANCE = 12
	};
	static struct isal_hufftables code;
	static bool is_made;

	if (is_made)
		return &code;

	struct isal_huff_histogram histogram = {};

	for (size_t i = 0; i < ISAL_DEF_LIT_LEN_SYMBOLS; i++)
		histogram.lit_len_histogram[i] = symbol_weight(i);
	for (size_t i = 0; i < ISAL_DEF_DIST_SYMBOLS; i++)
		histogram.dist_histogram[i] = i >= FIRST_FAR_DISTANCE ? 8 : 1;
	isal_create_hufftables(&code, &histogram);
	is_made = true;
	return &code;
}

struct gzip *gzip_new(enum gzip_level level)
{
	const uint32_t size = level == GZIP_FAST ? 0 : ISAL_DEF_LVL3_LARGE;
	struct gzip *gzip = malloc(sizeof(*gzip) + size);

	if (!gzip)
		return NULL;
	memset(gzip, 0, offsetof(struct gzip, stream));
	isal_deflate_init(&gzip->stream);
	if (level == GZIP_FAST) {
		gzip->stream.hufftables = fast_code();
		return gzip;
	}
	gzip->stream.level = 3;
	gzip->stream.level_buf = gzip->level_buffer;
	gzip->stream.level_buf_size = size;
	return gzip;
}

void gzip_free(struct gzip *gzip)
{
	free(gzip);
}

static uint32_t update_crc(uint32_t crc, const struct buffer *text)
{
	crc = crc32_gzip_refl(crc, (const uint8_t *)buffer_text(text), text->length);
	clear_upper_registers();
	return crc;
}

/* Returns whether it must be called again, with more room for output. */
static bool deflate_step(struct isal_zstream *stream, enum deflate_flush flush)
{
	stream->end_of_stream = flush == FLUSH_FINISH;
	/* GZIP_FAST takes each piece of text by itself, which spares the library a copy of it. */
	if (stream->level == 0) {
		stream->flush = FULL_FLUSH;
		isal_deflate_stateless(stream);
		clear_upper_registers();
		return false;
	}
	stream->flush = flush == FLUSH_FULL ? FULL_FLUSH : NO_FLUSH;
	isal_deflate(stream);
	clear_upper_registers();
	if (flush == FLUSH_FINISH)
		return stream->internal_state.state != ZSTATE_END;
	return stream->avail_in > 0 ||
	       (flush == FLUSH_FULL && stream->internal_state.state != ZSTATE_NEW_HDR);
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

static uint32_t update_crc(uint32_t crc, const struct buffer *text)
{
	return (uint32_t)crc32_z(crc, (const uint8_t *)buffer_text(text), text->length);
}

static bool deflate_step(z_stream *stream, enum deflate_flush flush)
{
	static const int flushes[] = {
		[FLUSH_NONE] = Z_NO_FLUSH, [FLUSH_FULL] = Z_FULL_FLUSH, [FLUSH_FINISH] = Z_FINISH
	};

	deflate(stream, flushes[flush]);
	return stream->avail_out == 0;
}

#endif

static void write_header(struct gzip *gzip, struct buffer *out)
{
	/* RFC 1952: the magic number, deflate, no flags, no time, and an unknown system. */
	static const char header[] = "\x1f\x8b\x08\0\0\0\0\0\0\xff";

	if (!gzip->has_header)
		buffer_append(out, header, sizeof(header) - 1);
	gzip->has_header = true;
}

/*
 * The streams of both libraries have next_in, avail_in, next_out and avail_out. Given room for
 * output, neither library can fail.
 */
static void deflate_text(struct gzip *gzip, struct buffer *in, enum deflate_flush flush,
                         struct buffer *out)
{
	write_header(gzip, out);

	const size_t start = out->length;

	gzip->stream.next_in = (uint8_t *)buffer_text(in);
	gzip->stream.avail_in = (uint32_t)in->length;
	for (bool more = true; more;) {
		/* This is enough even for text that cannot be compressed. */
		const uint32_t size =
			gzip->stream.avail_in + gzip->stream.avail_in / 1024 + OUTPUT_STEP_SIZE;
		char *room = buffer_room(out, size);

		if (!room)
			break;
		gzip->stream.next_out = (uint8_t *)room;
		gzip->stream.avail_out = size;
		more = deflate_step(&gzip->stream, flush);
		buffer_commit(out, (char *)gzip->stream.next_out);
	}
	gzip->is_flushed = flush == FLUSH_FULL;
	gzip->crc = update_crc(gzip->crc, in);
	gzip->length += in->length;
	if (gzip->part) {
		buffer_append(&gzip->part->deflated, buffer_text(out) + start, out->length - start);
		gzip->part->crc = update_crc(gzip->part->crc, in);
		gzip->part->length += in->length;
	}
	if (in->failed || (gzip->part && gzip->part->deflated.failed))
		out->failed = true;
	buffer_clear(in);
}

void gzip_compress(struct gzip *gzip, struct buffer *in, bool is_last, struct buffer *out)
{
	deflate_text(gzip, in, is_last ? FLUSH_FINISH : FLUSH_NONE, out);
	if (!is_last)
		return;

	const uint32_t trailer[] = { htole32(gzip->crc), htole32((uint32_t)gzip->length) };

	buffer_append(out, (const char *)trailer, sizeof(trailer));
}

void gzip_record_part(struct gzip *gzip, struct buffer *in, struct gzip_part *next,
                      struct buffer *out)
{
	if (in->length > 0 || in->failed || !gzip->is_flushed)
		deflate_text(gzip, in, FLUSH_FULL, out);
	gzip->part = next;
	if (!next)
		return;
	buffer_clear(&next->deflated);
	next->crc = 0;
	next->length = 0;
	next->crc_operator = 0;
}

/* The CRC of some text and the part after it. Since zlib 1.2.12, most of the work can be kept. */
static uint32_t combine_crc(uint32_t crc, struct gzip_part *part)
{
#if ZLIB_VERNUM >= 0x12c0
	if (part->crc_operator == 0)
		part->crc_operator = (uint32_t)crc32_combine_gen((z_off_t)part->length);
	return (uint32_t)crc32_combine_op(crc, part->crc, part->crc_operator);
#else
	return (uint32_t)crc32_combine(crc, part->crc, (z_off_t)part->length);
#endif
}

void gzip_repeat_part(struct gzip *gzip, struct buffer *in, struct gzip_part *part,
                      struct buffer *out)
{
	gzip_record_part(gzip, in, NULL, out);
	buffer_append(out, buffer_text(&part->deflated), part->deflated.length);
	gzip->crc = combine_crc(gzip->crc, part);
	gzip->length += part->length;
}

uint64_t gzip_length(const struct gzip *gzip)
{
	return gzip->length;
}
