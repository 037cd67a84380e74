/* The pieces that a perf.data file is made of, in the host's byte order. */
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

/* The bytes, and then zeros up to padded_size. */
void perf_encode_padded(struct buffer *out, const void *bytes, size_t size, size_t padded_size);

/* Of a string with its NUL, in whole words. */
size_t perf_encode_string_size(const char *text);

/* With its size in front, as the sections have them. */
void perf_encode_string(struct buffer *out, const char *text);

/* The size that all attrs are written with: the oldest layout, from Linux 5.13 on, that fits. */
uint32_t perf_encode_attr_size(const struct record_source *source);
void perf_encode_attr(struct buffer *out, const struct evsel *event, uint32_t size);

/* A record of our own making. It has no time and no id, so perf takes it as it meets it. */
void perf_encode_record(struct buffer *out, const struct record_source *source, uint32_t type,
                        uint16_t misc, const struct buffer *body);
