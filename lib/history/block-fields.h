/* The numbers and strings that blocks are made of. They are the same in either byte order. */
#pragma once

#include "lib/base/varint.h"
#include "lib/sample/cursor.h"

/* Marks the cursor as failed, and returns 0. */
static inline uint64_t varint_fail(struct cursor *in)
{
	in->failed = true;
	in->left = 0;
	return 0;
}

/* Like every read of a cursor, it gives 0 and sets failed if the bytes are wrong. */
static inline uint64_t varint_get(struct cursor *in)
{
	uint64_t number = 0;

	for (uint32_t shift = 0; shift < 64 && in->left > 0; shift += 7) {
		const uint8_t byte = *in->at++;

		in->left--;
		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	return varint_fail(in);
}

/* A number that must be less than end, such as an index. */
static inline uint64_t varint_get_below(struct cursor *in, uint64_t end)
{
	const uint64_t number = varint_get(in);

	if (number < end)
		return number;
	return varint_fail(in);
}

/* How many items follow. Each takes at least a byte, which bounds what is allocated for them. */
static inline size_t varint_get_count(struct cursor *in)
{
	const uint64_t count = varint_get(in);

	if (count <= in->left)
		return (size_t)count;
	return varint_fail(in);
}

/* Maps a difference that is near 0, on either side, to a small number, and back. */
static inline uint64_t zigzag_encode(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t zigzag_decode(uint64_t number)
{
	return number >> 1 ^ -(number & 1);
}

/* Bytes follow their count. */
static inline void varint_put_bytes(struct buffer *out, const void *bytes, size_t size)
{
	varint_put(out, size);
	if (size > 0)
		buffer_append(out, bytes, size);
}

static inline struct cursor varint_get_bytes(struct cursor *in)
{
	const size_t size = varint_get_count(in);
	const uint8_t *bytes = in->failed ? NULL : cursor_take(in, size, 1);

	return (struct cursor){ .at = bytes, .left = bytes ? size : 0 };
}

static inline struct cursor cursor_of_buffer(const struct buffer *buffer)
{
	return (struct cursor){ .at = (const uint8_t *)buffer_text(buffer),
		                .left = buffer->length };
}

/* A string is its bytes and a NUL. */
static inline void varint_put_string(struct buffer *out, const char *text)
{
	buffer_append(out, text, strlen(text) + 1);
}

/* It points into the cursor's bytes. */
static inline const char *varint_get_string(struct cursor *in)
{
	return cursor_string(in, in->left > 0 ? strnlen((const char *)in->at, in->left) + 1 : 1);
}
