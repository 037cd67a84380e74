/* A streaming gzip compressor. It uses ISA-L if the build has it, which is faster, or else zlib. */
#pragma once

#include "lib/base/buffer.h"

#include <stdint.h>

enum gzip_level {
	GZIP_FAST,
	GZIP_SMALL
};

struct gzip;

/* Returns NULL if memory runs out. */
struct gzip *gzip_new(enum gzip_level level);
void gzip_free(struct gzip *gzip);

/*
 * Compresses all of in, which must be smaller than 4 GiB, appends the result to out, and empties
 * in. is_last ends the stream. If either buffer has run out of memory, out is marked as failed.
 */
void gzip_compress(struct gzip *gzip, struct buffer *in, bool is_last, struct buffer *out);

/* What surrounds a deflate stream, for a caller that makes its own. The CRC starts at 0. */
void gzip_write_header(struct buffer *out);
uint32_t gzip_update_crc(uint32_t crc, const char *text, size_t length);
void gzip_write_trailer(struct buffer *out, uint32_t crc, uint64_t length);
