#include "lib/perfdata/record-reader.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/perfdata/simpleperf.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
	DECOMPRESSED_SIZE = 4 * (RECORD_SIZE_MAX + 1),
	HEADER_SIZE = sizeof(struct perf_event_header),
	BLOCK_HEADER_SIZE = 3,
	/* Even repeated copies of one user stack compress by a smaller factor than this. */
	EXPANSION_MAX = 4096,
	EXPANSION_ALLOWANCE_MIB = 64,
	/* The functions here return this if the rest of the file cannot be read. */
	STOP = 1
};

void record_reader_deinit(struct record_reader *reader)
{
	ZSTD_freeDStream(reader->zstd);
	free(reader->compressed);
	free(reader->decompressed.dst);
}

/* Records what is wrong at the current offset, and evaluates to STOP. */
#define STOP_DAMAGED(reader, format, ...)                                            \
	error_set(&(reader)->damage, STOP, "damaged at offset %" PRIu64 ": " format, \
	          (reader)->origin.offset, ##__VA_ARGS__)

static struct cursor cursor_over(const struct record_reader *reader, const uint8_t *bytes,
                                 size_t size)
{
	return (struct cursor){ bytes, size, .swap = reader->replay->header->swap };
}

static int read_header(struct record_reader *reader, const uint8_t *bytes,
                       struct perf_event_header *ret)
{
	memcpy(ret, bytes, sizeof(*ret));
	if (reader->replay->header->swap)
		*ret = (struct perf_event_header){ bswap_32(ret->type), bswap_16(ret->misc),
			                           bswap_16(ret->size) };
	if (ret->size < HEADER_SIZE || ret->type == 0 || ret->type > UINT16_MAX)
		return STOP_DAMAGED(reader, "no record has the type %" PRIu32 " and the size %d",
		                    ret->type, ret->size);
	return 0;
}

static int dispatch_record(struct record_reader *reader, const uint8_t *bytes,
                           const struct perf_event_header *header, bool can_reread)
{
	if (header->type < PERF_RECORD_HEADER_ATTR)
		return file_replay_add(reader->replay, bytes, header, &reader->origin, can_reread);
	if (header->type == PERF_RECORD_FINISHED_ROUND)
		return reader->is_one_of_many
		               ? 0
		               : file_replay_end_round(reader->replay, reader->origin.max_time_ns);
	if (!reader->reads_header_records)
		return 0;

	struct cursor body = cursor_over(reader, bytes + HEADER_SIZE, header->size - HEADER_SIZE);
	const int r =
		perf_header_read_record(reader->replay->header, header->type, header->misc, &body);

	if (r == -EBADMSG)
		return file_replay_skip(reader->replay, &reader->origin,
		                        "a record that describes the recording is malformed");
	return r;
}

static int dispatch_decompressed(struct record_reader *reader)
{
	uint8_t *bytes = reader->decompressed.dst;
	size_t left = reader->decompressed.pos;

	while (left >= HEADER_SIZE) {
		struct perf_event_header header;
		int r = read_header(reader, bytes, &header);

		if (r == 0 && header.size > left)
			break;
		if (r == 0)
			r = dispatch_record(reader, bytes, &header, false);
		if (r != 0)
			return r;
		bytes += header.size;
		left -= header.size;
	}
	memmove(reader->decompressed.dst, bytes, left);
	reader->decompressed.pos = left;
	return 0;
}

static int decompress(struct record_reader *reader, uint32_t type, struct cursor *body)
{
	const uint64_t size = type == PERF_RECORD_COMPRESSED2 ? cursor_u64(body) : body->left;
	const void *stored = cursor_take(body, size, 1);

	if (body->failed)
		return STOP_DAMAGED(reader, "compressed data is larger than its record");
	if (!reader->zstd) {
		reader->zstd = ZSTD_createDStream();
		reader->compressed = malloc(RECORD_SIZE_MAX);
		reader->decompressed =
			(ZSTD_outBuffer){ malloc(DECOMPRESSED_SIZE), DECOMPRESSED_SIZE, 0 };
	}
	if (!reader->zstd || !reader->compressed || !reader->decompressed.dst)
		return -ENOMEM;

	/*
	 * A copy, because delivering queued records reads the input again, which invalidates the
	 * bytes that stored points to.
	 */
	ZSTD_inBuffer compressed = { memcpy(reader->compressed, stored, size), size, 0 };
	int r = 0;

	for (bool full = false; r == 0 && (compressed.pos < compressed.size || full);) {
		const size_t read = compressed.pos;
		const size_t written = reader->decompressed.pos;
		const size_t result =
			ZSTD_decompressStream(reader->zstd, &reader->decompressed, &compressed);

		if (ZSTD_isError(result))
			return STOP_DAMAGED(reader, "zstd says: %s", ZSTD_getErrorName(result));
		reader->bytes_in += compressed.pos - read;
		reader->bytes_out += reader->decompressed.pos - written;
		if (reader->bytes_out >
		    ((uint64_t)EXPANSION_ALLOWANCE_MIB << 20) + EXPANSION_MAX * reader->bytes_in)
			return error_set(
				&reader->damage, STOP,
				"is not read past offset %" PRIu64
				": it decompresses to more than %d MiB and %d times its size",
				reader->origin.offset, EXPANSION_ALLOWANCE_MIB, EXPANSION_MAX);

		/*
		 * perf never ends its zstd frame, so at the end of an intact stream zstd asks for
		 * the next block header.
		 */
		reader->is_inside_block = result != 0 && result != BLOCK_HEADER_SIZE;
		full = reader->decompressed.pos == reader->decompressed.size;
		r = dispatch_decompressed(reader);
	}
	return r;
}

/* Reads size bytes that begin skip bytes into the current record. */
static int read_bytes(struct record_reader *reader, uint64_t skip, size_t size, const uint8_t **ret)
{
	if (skip + size > reader->end - reader->origin.offset)
		return STOP_DAMAGED(reader, "the record runs past the end of the data");

	const ssize_t n = input_file_read(reader->input, reader->origin.offset + skip, size, ret);

	if (n < 0)
		return error_set(&reader->damage, STOP, "cannot be read at offset %" PRIu64 ": %s",
		                 reader->origin.offset, strerror((int)-n));
	if ((size_t)n == size)
		return 0;
	/* If the data section has no known size, the input may end between any two records. */
	if (n == 0 && skip == 0 && reader->end == UINT64_MAX)
		return STOP;
	return error_set(&reader->damage, STOP, "is cut short in the record at offset %" PRIu64,
	                 reader->origin.offset);
}

static int read_tracing_data(struct record_reader *reader, uint64_t skip, uint64_t size)
{
	struct perf_header *header = reader->replay->header;
	const uint8_t *bytes = NULL;
	int r = 0;

	if (header->source.sections[HEADER_TRACING_DATA].data || size > FEATURE_SIZE_MAX)
		return 0;
	for (uint64_t done = 0; r == 0 && done < size; done += INPUT_FILE_READ_MAX) {
		const size_t piece = (size_t)MIN(size - done, INPUT_FILE_READ_MAX);

		r = read_bytes(reader, skip + done, piece, &bytes);
		if (r == 0)
			r = perf_header_append_section(header, HEADER_TRACING_DATA, bytes, piece);
	}
	return r;
}

static bool can_reread_as_stored(const struct record_reader *reader)
{
	return reader->input->seekable && !reader->is_one_of_many && !reader->replay->header->swap;
}

/* Reads only the head of a large sample, which is read in full when its turn comes. 1 if it did. */
static int skim_sample(struct record_reader *reader)
{
	const uint64_t end = MIN(reader->end, reader->input->size);
	struct perf_event_header header;
	const uint8_t *head = NULL;

	if (!can_reread_as_stored(reader) ||
	    input_file_read_exactly(reader->input, reader->origin.offset, FILE_REPLAY_HEAD_SIZE,
	                            &head) != FILE_REPLAY_HEAD_SIZE)
		return 0;
	memcpy(&header, head, sizeof(header));
	if (header.type != PERF_RECORD_SAMPLE || header.size < INPUT_FILE_LARGE_SIZE ||
	    reader->origin.offset + header.size > end)
		return 0;

	const int r = file_replay_add_head(reader->replay, head, &header, &reader->origin);

	if (r > 0)
		reader->origin.offset += header.size;
	return r;
}

static int read_record(struct record_reader *reader)
{
	struct perf_event_header header;
	const uint8_t *bytes = NULL;
	uint64_t payload = 0;
	int r = reader->expects_large ? skim_sample(reader) : 0;

	if (r != 0)
		return MIN(r, 0);
	r = read_bytes(reader, 0, HEADER_SIZE, &bytes);
	if (r == 0)
		r = read_header(reader, bytes, &header);
	if (r == 0)
		r = read_bytes(reader, 0, header.size, &bytes);
	if (r != 0)
		return r;
	reader->expects_large = header.size >= INPUT_FILE_LARGE_SIZE;

	struct cursor body = cursor_over(reader, bytes + HEADER_SIZE, header.size - HEADER_SIZE);

	/* Some types are followed by a payload that the size in their header does not count. */
	if (header.type >= SIMPLEPERF_RECORD_FIRST && header.misc != 0)
		payload = (uint64_t)header.misc << 16;
	else if (header.type == PERF_RECORD_AUXTRACE)
		payload = cursor_u64(&body) & INT64_MAX;
	else if (header.type == PERF_RECORD_HEADER_TRACING_DATA)
		payload = cursor_u32(&body);
	else if (header.type == PERF_RECORD_COMPRESSED || header.type == PERF_RECORD_COMPRESSED2)
		r = decompress(reader, header.type, &body);
	else
		r = dispatch_record(reader, bytes, &header,
		                    reader->input->seekable && !reader->is_one_of_many);
	if (header.type == PERF_RECORD_AUXTRACE)
		reader->replay->has_auxtrace = true;
	if (header.type == PERF_RECORD_HEADER_TRACING_DATA)
		r = read_tracing_data(reader, header.size, payload);
	if (r == 0 && payload > 0)
		r = read_bytes(reader, header.size + payload - 1, 1, &bytes);
	if (r == 0)
		reader->origin.offset += header.size + payload;
	return r;
}

/* Reads the samples from here to the end of the cached block, or up to another record. */
static int read_cached_samples(struct record_reader *reader)
{
	const uint8_t *bytes = NULL;

	if (!can_reread_as_stored(reader) || reader->expects_large ||
	    reader->origin.offset >= reader->end)
		return 0;

	const size_t cached = input_file_cached(reader->input, reader->origin.offset, &bytes);

	return file_replay_add_samples(reader->replay, bytes,
	                               (size_t)MIN(cached, reader->end - reader->origin.offset),
	                               &reader->origin);
}

int record_reader_advance(struct record_reader *reader, uint64_t size)
{
	const uint64_t before = reader->origin.offset + reader->bytes_out;
	int r = 0;

	while (r == 0 && reader->origin.offset < reader->end) {
		if (reader->origin.offset + reader->bytes_out - before >= size)
			return 0;
		r = read_record(reader);
		if (r == 0)
			r = read_cached_samples(reader);
	}
	reader->has_ended = true;
	if (reader->damage.message[0] == '\0' &&
	    (reader->decompressed.pos > 0 || reader->is_inside_block))
		error_format(&reader->damage,
		             "is cut short inside a compressed record, before offset %" PRIu64,
		             reader->origin.offset);
	return MIN(r, 0);
}
