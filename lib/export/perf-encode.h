/* Appends the basic elements of a perf.data file to a buffer, in the host's byte order. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/sample/record-source.h"

static inline void perf_encode_u32(struct buffer *out, uint32_t number)
{
	buffer_append(out, (const char *)&number, sizeof(number));
}

static inline void perf_encode_u64(struct buffer *out, uint64_t number)
{
	buffer_append(out, (const char *)&number, sizeof(number));
}

void perf_encode_header(struct buffer *out, uint32_t type, uint16_t misc, size_t size);

/* Appends the bytes, and then zeros up to padded_size. */
void perf_encode_padded(struct buffer *out, const void *bytes, size_t size, size_t padded_size);

/* The size of a string with its NUL, rounded up to a multiple of 8. */
size_t perf_encode_string_size(const char *text);

/* Appends a string with its size before it, as feature sections store strings. */
void perf_encode_string(struct buffer *out, const char *text);

/*
 * The size with which every attr is written: the smallest that holds all nonzero bytes, but at
 * least that of Linux 5.13.
 */
uint32_t perf_encode_attr_size(const struct record_source *source);
void perf_encode_attr(struct buffer *out, const struct evsel *event, uint32_t size);

/*
 * Appends a synthesized record. Its sample_id fields are zero, so perf processes it at once and
 * does not sort it by time.
 */
void perf_encode_record(struct buffer *out, const struct record_source *source, uint32_t type,
                        uint16_t misc, const struct buffer *body);
