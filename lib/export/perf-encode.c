#include "lib/export/perf-encode.h"

#include <sys/param.h>

enum {
	SAMPLE_ID_FIELDS = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
	                   PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER
};

void perf_encode_header(struct buffer *out, uint32_t type, uint16_t misc, size_t size)
{
	const struct perf_event_header header = { type, misc, (uint16_t)size };

	buffer_append(out, (const char *)&header, sizeof(header));
}

void perf_encode_padded(struct buffer *out, const void *bytes, size_t size, size_t padded_size)
{
	char *room = buffer_room(out, padded_size);

	if (room) {
		memcpy(memset(room, 0, padded_size), bytes, size);
		buffer_commit(out, room + padded_size);
	}
}

size_t perf_encode_string_size(const char *text)
{
	return roundup(strlen(text) + 1, sizeof(uint64_t));
}

void perf_encode_string(struct buffer *out, const char *text)
{
	perf_encode_u32(out, (uint32_t)perf_encode_string_size(text));
	perf_encode_padded(out, text, strlen(text), perf_encode_string_size(text));
}

static uint8_t attr_byte(const struct evsel *event, size_t offset)
{
	if (offset < sizeof(event->attr))
		return ((const uint8_t *)&event->attr)[offset];
	offset -= sizeof(event->attr);
	return offset < event->attr_tail_size ? ((const uint8_t *)event->attr_tail)[offset] : 0;
}

/* perf rejects an attr that is larger than its own, even if the extra bytes are zero. */
uint32_t perf_encode_attr_size(const struct record_source *source)
{
	size_t size = PERF_ATTR_SIZE_VER7;

	for (size_t i = 0; i < source->n_events; i++) {
		const struct evsel *event = source->events[i];

		for (size_t at = size; at < sizeof(event->attr) + event->attr_tail_size; at++)
			if (attr_byte(event, at) != 0)
				size = roundup(at + 1, sizeof(uint64_t));
	}
	return (uint32_t)size;
}

void perf_encode_attr(struct buffer *out, const struct evsel *event, uint32_t size)
{
	perf_encode_u32(out, event->attr.type);
	perf_encode_u32(out, size);
	for (size_t at = offsetof(struct perf_event_attr, config); at < size; at++)
		buffer_putc(out, (char)attr_byte(event, at));
}

void perf_encode_record(struct buffer *out, const struct record_source *source, uint32_t type,
                        uint16_t misc, const struct buffer *body)
{
	const struct perf_event_attr *first = &source->events[0]->attr;
	const uint64_t fields = first->sample_id_all ? first->sample_type & SAMPLE_ID_FIELDS : 0;
	const size_t size = body->length + (size_t)__builtin_popcountll(fields) * sizeof(uint64_t);

	perf_encode_header(out, type, misc, sizeof(struct perf_event_header) + size);
	perf_encode_padded(out, buffer_text(body), body->length, size);
	if (body->failed)
		out->failed = true;
}
