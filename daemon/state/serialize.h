/*
 * The numbers and strings of the saved state. A number is LEB128, and a string is its length, its
 * bytes and a NUL. A reader that meets nonsense stays failed, and gives 0 and "" from then on.
 * So does one whose user runs out of memory, which errno tells apart.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/event/event.h"

void codec_put(struct buffer *out, uint64_t number);
void codec_put_bytes(struct buffer *out, const char *bytes, size_t length);
void codec_put_string(struct buffer *out, const char *text);

/* Names, groups and encodings: all that decides whether two events are the same counter. */
void codec_put_events(struct buffer *out, const struct pmud_event_list *events);

struct reader {
	const uint8_t *next;
	const uint8_t *end;
	bool failed;
};

uint64_t codec_get(struct reader *in);

/* The number of items that follow. It fails past the limit, or if they cannot all be there. */
size_t codec_get_count(struct reader *in, size_t limit);

/* Both point into the input. */
struct reader codec_get_bytes(struct reader *in);
const char *codec_get_string(struct reader *in);

void codec_get_events(struct reader *in, struct pmud_event_list *ret);
