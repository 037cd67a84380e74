/*
 * Text that grows. A failed allocation sticks, so a writer appends freely and checks once, with
 * buffer_status() or buffer_take().
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct buffer {
	char *data;
	size_t length;
	size_t capacity;
	bool failed;
};

void buffer_deinit(struct buffer *buffer);

/* Empties the buffer, forgets a failure and keeps the memory. */
void buffer_clear(struct buffer *buffer);

void buffer_append(struct buffer *buffer, const char *bytes, size_t length);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_putc(struct buffer *buffer, char byte);
void buffer_printf(struct buffer *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

int buffer_status(const struct buffer *buffer);

/* The text so far, valid until the next change. */
const char *buffer_text(const struct buffer *buffer);

/* Hands over the text and empties the buffer. NULL if any append failed. */
char *buffer_take(struct buffer *buffer);
