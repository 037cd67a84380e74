/*
 * Encodes the two protocol buffer wire types that profile.proto uses. A generated encoder would
 * need the whole message in memory, whereas these write it one field at a time.
 */
#pragma once

#include "lib/base/buffer.h"

#include <stdint.h>

enum {
	PROTOBUF_VARINT = 0,
	PROTOBUF_DELIMITED = 2
};

/* Without a tag before it, this is an element of a packed field. */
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

/* Writes an integer field. 0 is the default value, and is left out. */
static inline void protobuf_number(struct buffer *out, uint32_t field, uint64_t number)
{
	if (number == 0)
		return;
	protobuf_varint(out, field << 3 | PROTOBUF_VARINT);
	protobuf_varint(out, number);
}

/* Writes content as a string, a message or a packed field, and empties it for reuse. */
static inline void protobuf_move(struct buffer *out, uint32_t field, struct buffer *content)
{
	protobuf_varint(out, field << 3 | PROTOBUF_DELIMITED);
	protobuf_varint(out, content->length);
	buffer_append(out, buffer_text(content), content->length);
	if (content->failed)
		out->failed = true;
	buffer_clear(content);
}
