#include "lib/perfdata/record-reader.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/perfdata/simpleperf.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
	UNPACKED_CAPACITY = 4 * (RECORD_SIZE_MAX + 1),
	HEADER_SIZE = sizeof(struct perf_event_header),
	BLOCK_HEADER_SIZE = 3,
	/* Even copies of an unchanging stack shrink less than this. */
	EXPANSION_MAX = 4096,
	EXPANSION_ALLOWANCE_MIB = 64,
	/* What a step returns where the rest of the file cannot be understood. */
	STOP = 1
};

void data_stream_deinit(struct data_stream *stream)
{
	ZSTD_freeDStream(stream->zstd);
	free(stream->packed);
	free(stream->unpacked.dst);
}

static struct cursor cursor_over(const struct data_stream *stream, const uint8_t *bytes,
                                 size_t size)
{
	return (struct cursor){ bytes, size, .swap = stream->replay->header->swap };
}

static int take_header(struct data_stream *stream, const uint8_t *bytes,
                       struct perf_event_header *ret)
{
	memcpy(ret, bytes, sizeof(*ret));
	if (stream->replay->header->swap)
		*ret = (struct perf_event_header){ bswap_32(ret->type), bswap_16(ret->misc),
			                           bswap_16(ret->size) };
	if (ret->size < HEADER_SIZE || ret->type == 0 || ret->type > UINT16_MAX)
		return error_set(&stream->stop, STOP,
		                 "damaged at offset %" PRIu64 ": no record has the type %" PRIu32
		                 " and the size %d",
		                 stream->origin.offset, ret->type, ret->size);
	return 0;
}

static int take_record(struct data_stream *stream, const uint8_t *bytes,
                       const struct perf_event_header *header, bool stays)
{
	if (header->type < PERF_RECORD_HEADER_ATTR)
		return data_replay_add(stream->replay, bytes, header, &stream->origin, stays);
	if (header->type == PERF_RECORD_FINISHED_ROUND)
		return stream->has_siblings
		               ? 0
		               : data_replay_end_round(stream->replay, stream->origin.newest_ns);
	if (!stream->takes_descriptions)
		return 0;

	struct cursor body = cursor_over(stream, bytes + HEADER_SIZE, header->size - HEADER_SIZE);
	const int r =
		data_header_take_record(stream->replay->header, header->type, header->misc, &body);

	if (r == -EBADMSG)
		return data_replay_skip(stream->replay, &stream->origin,
		                        "a record that describes the recording is malformed");
	return r < 0 ? error_oom(stream->replay->error) : 0;
}

static int take_unpacked(struct data_stream *stream)
{
	uint8_t *bytes = stream->unpacked.dst;
	size_t left = stream->unpacked.pos;

	while (left >= HEADER_SIZE) {
		struct perf_event_header header;
		int r = take_header(stream, bytes, &header);

		if (r == 0 && header.size > left)
			break;
		if (r == 0)
			r = take_record(stream, bytes, &header, false);
		if (r != 0)
			return r;
		bytes += header.size;
		left -= header.size;
	}
	memmove(stream->unpacked.dst, bytes, left);
	stream->unpacked.pos = left;
	return 0;
}

static int unpack(struct data_stream *stream, uint32_t type, struct cursor *body)
{
	const uint64_t size = type == PERF_RECORD_COMPRESSED2 ? cursor_u64(body) : body->left;
	const void *stored = cursor_take(body, size, 1);

	if (body->failed)
		return error_set(&stream->stop, STOP,
		                 "damaged at offset %" PRIu64
		                 ": compressed data is larger than its record",
		                 stream->origin.offset);
	if (!stream->zstd) {
		stream->zstd = ZSTD_createDStream();
		stream->packed = malloc(RECORD_SIZE_MAX);
		stream->unpacked =
			(ZSTD_outBuffer){ malloc(UNPACKED_CAPACITY), UNPACKED_CAPACITY, 0 };
	}
	if (!stream->zstd || !stream->packed || !stream->unpacked.dst)
		return error_oom(stream->replay->error);

	/* A copy, since giving out queued records reads the input again. */
	ZSTD_inBuffer packed = { memcpy(stream->packed, stored, size), size, 0 };
	int r = 0;

	for (bool full = false; r == 0 && (packed.pos < packed.size || full);) {
		const size_t read = packed.pos;
		const size_t written = stream->unpacked.pos;
		const size_t result =
			ZSTD_decompressStream(stream->zstd, &stream->unpacked, &packed);

		if (ZSTD_isError(result))
			return error_set(&stream->stop, STOP,
			                 "damaged at offset %" PRIu64 ": zstd says: %s",
			                 stream->origin.offset, ZSTD_getErrorName(result));
		stream->bytes_in += packed.pos - read;
		stream->bytes_out += stream->unpacked.pos - written;
		if (stream->bytes_out >
		    ((uint64_t)EXPANSION_ALLOWANCE_MIB << 20) + EXPANSION_MAX * stream->bytes_in)
			return error_set(
				&stream->stop, STOP,
				"is not read past offset %" PRIu64
				": it decompresses to more than %d MiB and %d times its size",
				stream->origin.offset, EXPANSION_ALLOWANCE_MIB, EXPANSION_MAX);

		/* perf never ends its frame, so a whole stream ends with zstd asking for a header.
		 */
		stream->is_inside_block = result != 0 && result != BLOCK_HEADER_SIZE;
		full = stream->unpacked.pos == stream->unpacked.size;
		r = take_unpacked(stream);
	}
	return r;
}

/* size bytes, from skip bytes into the record in hand. */
static int fetch(struct data_stream *stream, uint64_t skip, size_t size, const uint8_t **ret)
{
	if (skip + size > stream->end - stream->origin.offset)
		return error_set(&stream->stop, STOP,
		                 "damaged at offset %" PRIu64
		                 ": the record runs past the end of the data",
		                 stream->origin.offset);

	const ssize_t n = data_input_read(stream->input, stream->origin.offset + skip, size, ret);

	if (n < 0)
		return error_set(&stream->stop, STOP, "cannot be read at offset %" PRIu64 ": %s",
		                 stream->origin.offset, strerror((int)-n));
	if ((size_t)n == size)
		return 0;
	/* Records that go on to the end of the input may end between any two. */
	if (n == 0 && skip == 0 && stream->end == UINT64_MAX)
		return STOP;
	return error_set(&stream->stop, STOP, "is cut short in the record at offset %" PRIu64,
	                 stream->origin.offset);
}

static int take_tracing_data(struct data_stream *stream, uint64_t skip, uint64_t size)
{
	struct data_header *header = stream->replay->header;
	const uint8_t *bytes = NULL;
	int r = 0;

	if (header->source.sections[HEADER_TRACING_DATA].data || size > FEATURE_SIZE_MAX)
		return 0;
	for (uint64_t done = 0; r == 0 && done < size; done += DATA_INPUT_READ_MAX) {
		const size_t piece = (size_t)MIN(size - done, DATA_INPUT_READ_MAX);

		r = fetch(stream, skip + done, piece, &bytes);
		if (r == 0 &&
		    data_header_keep_section(header, HEADER_TRACING_DATA, bytes, piece) < 0)
			r = error_oom(stream->replay->error);
	}
	return r;
}

static int step(struct data_stream *stream)
{
	struct perf_event_header header;
	const uint8_t *bytes = NULL;
	uint64_t payload = 0;
	int r = fetch(stream, 0, HEADER_SIZE, &bytes);

	if (r == 0)
		r = take_header(stream, bytes, &header);
	if (r == 0)
		r = fetch(stream, 0, header.size, &bytes);
	if (r != 0)
		return r;

	struct cursor body = cursor_over(stream, bytes + HEADER_SIZE, header.size - HEADER_SIZE);

	/* Some are followed by data that their size does not count. */
	if (header.type >= SIMPLEPERF_RECORD_FIRST && header.misc != 0)
		payload = (uint64_t)header.misc << 16;
	else if (header.type == PERF_RECORD_AUXTRACE)
		payload = cursor_u64(&body) & INT64_MAX;
	else if (header.type == PERF_RECORD_HEADER_TRACING_DATA)
		payload = cursor_u32(&body);
	else if (header.type == PERF_RECORD_COMPRESSED || header.type == PERF_RECORD_COMPRESSED2)
		r = unpack(stream, header.type, &body);
	else
		r = take_record(stream, bytes, &header,
		                stream->input->seekable && !stream->has_siblings);
	stream->replay->has_trace |= header.type == PERF_RECORD_AUXTRACE;
	if (header.type == PERF_RECORD_HEADER_TRACING_DATA)
		r = take_tracing_data(stream, header.size, payload);
	if (r == 0 && payload > 0)
		r = fetch(stream, header.size + payload - 1, 1, &bytes);
	if (r == 0)
		stream->origin.offset += header.size + payload;
	return r;
}

int data_stream_advance(struct data_stream *stream, uint64_t size)
{
	const uint64_t before = stream->origin.offset + stream->bytes_out;
	int r = 0;

	while (r == 0 && stream->origin.offset < stream->end) {
		if (stream->origin.offset + stream->bytes_out - before >= size)
			return 0;
		r = step(stream);
	}
	stream->has_ended = true;
	if (stream->stop.message[0] == '\0' &&
	    (stream->unpacked.pos > 0 || stream->is_inside_block))
		error_format(&stream->stop,
		             "is cut short inside a compressed record, before offset %" PRIu64,
		             stream->origin.offset);
	return MIN(r, 0);
}
