/*
 * Encodes the two protocol buffer wire types that profile.proto uses. A generated encoder would
 * need the whole message in memory, whereas these write it one field at a time.
 */
#pragma once

#include "lib/base/varint.h"

#include <stdint.h>

enum {
	PROTOBUF_VARINT = 0,
	PROTOBUF_DELIMITED = 2
};

/* Writes an integer field. 0 is the default value, and is left out. */
static inline void protobuf_number(struct buffer *out, uint32_t field, uint64_t number)
{
	if (number == 0)
		return;
	varint_put(out, field << 3 | PROTOBUF_VARINT);
	varint_put(out, number);
}

/* Writes content as a string, a message or a packed field, and empties it for reuse. */
static inline void protobuf_move(struct buffer *out, uint32_t field, struct buffer *content)
{
	varint_put(out, field << 3 | PROTOBUF_DELIMITED);
	varint_put(out, content->length);
	buffer_append(out, buffer_text(content), content->length);
	if (content->failed)
		out->failed = true;
	buffer_clear(content);
}
