/*
 * Writes numbers as unsigned LEB128, which protobuf calls a varint: seven bits in each byte, the
 * lowest first, with the top bit set in all but the last.
 */
#pragma once

#include "lib/base/buffer.h"

#include <stdint.h>

enum {
	VARINT_SIZE_MAX = 10
};

/* Returns the end of what it wrote. */
static inline char *varint_encode(char *at, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*at++ = (char)(number | 0x80);
	*at++ = (char)number;
	return at;
}

static inline void varint_put(struct buffer *out, uint64_t number)
{
	char *room = buffer_room(out, VARINT_SIZE_MAX);

	if (room)
		buffer_commit(out, varint_encode(room, number));
}
