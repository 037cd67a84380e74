/*
 * A streaming gzip compressor. It uses ISA-L if the build has it, and zlib otherwise. With zlib,
 * compression is half of the Prometheus exporter's work, and ISA-L takes under a fifth of the time.
 */
#pragma once

#include "lib/base/buffer.h"

#include <stdint.h>

enum gzip_level {
	/* For metrics, and for one thread only. */
	GZIP_FAST,
	GZIP_SMALL
};

/*
 * A stretch of a stream that refers to nothing before it. A later stream can repeat it without
 * compressing the same text again.
 */
struct gzip_part {
	struct buffer deflated;
	/* These two are of the text. */
	uint32_t crc;
	uint64_t length;
	/* From crc32_combine_gen(), or 0 until the part is first repeated. */
	uint32_t crc_operator;
};

struct gzip;

/* Returns NULL if memory runs out. */
struct gzip *gzip_new(enum gzip_level level);
void gzip_free(struct gzip *gzip);

/*
 * Compresses all of in, which must be smaller than 2 GiB, appends the result to out, and empties
 * in. is_last ends the stream. If either buffer has run out of memory, out is marked as failed.
 */
void gzip_compress(struct gzip *gzip, struct buffer *in, bool is_last, struct buffer *out);

/*
 * Compresses in as above, and ends the part that was being recorded, if any. Unless next is NULL,
 * what follows is recorded in it.
 */
void gzip_record_part(struct gzip *gzip, struct buffer *in, struct gzip_part *next,
                      struct buffer *out);

/* Compresses in as above, and then appends the part. */
void gzip_repeat_part(struct gzip *gzip, struct buffer *in, struct gzip_part *part,
                      struct buffer *out);

/* The length of all the text so far. */
uint64_t gzip_length(const struct gzip *gzip);
