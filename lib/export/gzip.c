#include "lib/export/gzip.h"

#include "lib/base/error.h"

enum {
	/* zlib takes this, added to the window's size, to mean a gzip header. */
	GZIP_FRAMING = 16,
	MEMORY_LEVEL = 8,
	STEP_SIZE = 32 * 1024
};

static int compress_input(struct gzip *gzip, int flush, struct pmud_error *error)
{
	z_stream *stream = &gzip->stream;
	int r = 0;

	do {
		char *room = buffer_room(&gzip->next->pending, STEP_SIZE);

		if (!room)
			return error_oom(error);
		stream->next_out = (Bytef *)room;
		stream->avail_out = STEP_SIZE;
		/* With room to write to, it fails only on a stream that was never set up. */
		deflate(stream, flush);
		buffer_commit(&gzip->next->pending, (char *)stream->next_out);
		r = export_output_flush_if_full(gzip->next, error);
	} while (r == 0 && stream->avail_out == 0);
	return r;
}

static int write_bytes(struct export_output *output, const void *bytes, size_t size,
                       struct pmud_error *error)
{
	struct gzip *gzip = (struct gzip *)output;

	gzip->stream.next_in = (Bytef *)bytes;
	gzip->stream.avail_in = (uInt)size;
	return compress_input(gzip, Z_NO_FLUSH, error);
}

int gzip_init(struct gzip *gzip, struct export_output *next, struct pmud_error *error)
{
	*gzip = (struct gzip){ .output.write = write_bytes, .next = next };
	if (deflateInit2(&gzip->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_FRAMING,
	                 MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		return error_oom(error);
	return 0;
}

void gzip_deinit(struct gzip *gzip)
{
	deflateEnd(&gzip->stream);
	export_output_deinit(&gzip->output);
}

int gzip_finish(struct gzip *gzip, struct pmud_error *error)
{
	const int r = export_output_flush(&gzip->output, error);

	return r < 0 ? r : compress_input(gzip, Z_FINISH, error);
}
