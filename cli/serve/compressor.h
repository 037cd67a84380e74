/*
 * gzip, as fast as it can be had. With zlib it is half of the exporter's work, so ISA-L, which
 * takes a fifth of the time for the same size, is used where the build has it.
 */
#pragma once

#include "lib/base/buffer.h"

#include <event2/buffer.h>

struct compressor;

/* NULL without memory. */
struct compressor *compressor_new(void);
void compressor_free(struct compressor *compressor);

/* Takes all of the text, which is less than 4 GiB. Only -ENOMEM. */
int compressor_write(struct compressor *compressor, const struct buffer *text, bool last,
                     struct evbuffer *out);
