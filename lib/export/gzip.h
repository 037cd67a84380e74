/*
 * A streaming gzip compressor. It uses ISA-L if the build has it, and zlib otherwise. With zlib,
 * compression is half of the Prometheus exporter's work, and ISA-L gives the same size in a fifth
 * of the time.
 */
#pragma once

#include "lib/base/buffer.h"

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
