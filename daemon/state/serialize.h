/*
 * The numbers and strings of the saved state. A number is LEB128, and a string is its length, its
 * bytes and a NUL. A deserializer that meets invalid input stays failed, and gives 0 and "" from
 * then on. Callers also mark it failed when they run out of memory, and errno is then ENOMEM.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/event/event.h"

void serialize_number(struct buffer *out, uint64_t number);
void serialize_bytes(struct buffer *out, const char *bytes, size_t length);
void serialize_string(struct buffer *out, const char *text);

/* Names, groups and encodings: all that decides whether two events are the same counter. */
void serialize_events(struct buffer *out, const struct pmud_event_list *events);

struct deserializer {
	const uint8_t *next;
	const uint8_t *end;
	bool failed;
};

uint64_t deserialize_number(struct deserializer *in);

/* The number of items that follow. It fails past the limit, or if they cannot all be there. */
size_t deserialize_count(struct deserializer *in, size_t limit);

/* Both point into the input. */
struct deserializer deserialize_bytes(struct deserializer *in);
const char *deserialize_string(struct deserializer *in);

void deserialize_events(struct deserializer *in, struct pmud_event_list *ret);
