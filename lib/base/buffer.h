/*
 * A growing, NUL-terminated string. A failed allocation is recorded in the buffer, so a caller
 * appends without checking and checks once, with buffer_status() or buffer_take().
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct buffer {
	char *data;
	size_t length;
	size_t capacity;
	bool failed;
};

void buffer_deinit(struct buffer *buffer);

/* Empties the buffer, clears a recorded failure and keeps the memory. */
void buffer_clear(struct buffer *buffer);

bool buffer_grow(struct buffer *buffer, size_t extra);

/* Room for that many more bytes, or NULL. Pass the end of what was written to buffer_commit(). */
static inline char *buffer_room(struct buffer *buffer, size_t extra)
{
	if (extra >= buffer->capacity - buffer->length && !buffer_grow(buffer, extra))
		return NULL;
	return buffer->data + buffer->length;
}

static inline void buffer_commit(struct buffer *buffer, char *end)
{
	*end = '\0';
	buffer->length = (size_t)(end - buffer->data);
}

static inline void buffer_append(struct buffer *buffer, const char *bytes, size_t length)
{
	char *room = buffer_room(buffer, length);

	if (room)
		buffer_commit(buffer, (char *)memcpy(room, bytes, length) + length);
}

static inline void buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

static inline void buffer_putc(struct buffer *buffer, char byte)
{
	buffer_append(buffer, &byte, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

int buffer_status(const struct buffer *buffer);

/* The text so far, valid until the next change. */
const char *buffer_text(const struct buffer *buffer);

/*
 * Returns the text, which the caller must free, and empties the buffer. NULL if any append failed.
 */
char *buffer_take(struct buffer *buffer);
