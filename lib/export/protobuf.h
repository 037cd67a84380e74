/*
 * The two wire types of protocol buffers that profile.proto uses. A profile is written field by
 * field as it is made, which a generated encoder, needing the whole message first, cannot do.
 */
#pragma once

#include "lib/base/buffer.h"

#include <stdint.h>

enum {
	PROTOBUF_VARINT = 0,
	PROTOBUF_DELIMITED = 2
};

/* On its own, an element of a packed field. */
static inline void protobuf_varint(struct buffer *out, uint64_t number)
{
	char *room = buffer_room(out, 10);

	if (!room)
		return;
	for (; number >= 0x80; number >>= 7)
		*room++ = (char)(number | 0x80);
	*room++ = (char)number;
	buffer_commit(out, room);
}

/* 0 is the default, and is left out. */
static inline void protobuf_number(struct buffer *out, uint32_t field, uint64_t number)
{
	if (number == 0)
		return;
	protobuf_varint(out, field << 3 | PROTOBUF_VARINT);
	protobuf_varint(out, number);
}

/* A string, a message or a packed field. Empties the content for its next use. */
static inline void protobuf_move(struct buffer *out, uint32_t field, struct buffer *content)
{
	protobuf_varint(out, field << 3 | PROTOBUF_DELIMITED);
	protobuf_varint(out, content->length);
	buffer_append(out, buffer_text(content), content->length);
	out->failed |= content->failed;
	buffer_clear(content);
}
