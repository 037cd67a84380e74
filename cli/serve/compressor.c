#include "cli/serve/compressor.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

enum {
	STEP_SIZE = 16 * 1024
};

#ifdef HAVE_ISAL

#include <isa-l/igzip_lib.h>

struct compressor {
	struct isal_zstream stream;
	uint8_t scratch[ISAL_DEF_LVL1_SMALL];
};

struct compressor *compressor_new(void)
{
	struct compressor *compressor = malloc(sizeof(*compressor));

	if (!compressor)
		return NULL;
	isal_deflate_init(&compressor->stream);
	compressor->stream.gzip_flag = IGZIP_GZIP;
	compressor->stream.level = 1;
	compressor->stream.level_buf = compressor->scratch;
	compressor->stream.level_buf_size = sizeof(compressor->scratch);
	return compressor;
}

void compressor_free(struct compressor *compressor)
{
	free(compressor);
}

/* Returns whether there is more to come. */
static bool compress_step(struct compressor *compressor, bool last)
{
	struct isal_zstream *stream = &compressor->stream;

	stream->end_of_stream = last;
	isal_deflate(stream);
	return last ? stream->internal_state.state != ZSTATE_END : stream->avail_in > 0;
}

#else

#include <zlib.h>

enum {
	/* zlib takes this, added to the window's size, to mean a gzip header. */
	GZIP_FRAMING = 16,
	/* The hash table is rewritten for each 32 KiB, and a small one does as well on this text.
	 */
	MEMORY_LEVEL = 6
};

struct compressor {
	z_stream stream;
};

struct compressor *compressor_new(void)
{
	struct compressor *compressor = calloc(1, sizeof(*compressor));

	if (compressor &&
	    deflateInit2(&compressor->stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_FRAMING,
	                 MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK)
		return compressor;
	free(compressor);
	return NULL;
}

void compressor_free(struct compressor *compressor)
{
	if (compressor)
		deflateEnd(&compressor->stream);
	free(compressor);
}

static bool compress_step(struct compressor *compressor, bool last)
{
	deflate(&compressor->stream, last ? Z_FINISH : Z_NO_FLUSH);
	return compressor->stream.avail_out == 0;
}

#endif

/* The two libraries name these members alike, and with room to write to, neither can fail. */
int compressor_write(struct compressor *compressor, const struct buffer *text, bool last,
                     struct evbuffer *out)
{
	uint8_t step[STEP_SIZE];

	compressor->stream.next_in = (uint8_t *)buffer_text(text);
	compressor->stream.avail_in = (uint32_t)text->length;
	for (bool more = true; more;) {
		compressor->stream.next_out = step;
		compressor->stream.avail_out = sizeof(step);
		more = compress_step(compressor, last);
		if (evbuffer_add(out, step, sizeof(step) - compressor->stream.avail_out) < 0)
			return -ENOMEM;
	}
	return 0;
}
