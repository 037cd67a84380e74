/*
 * A bounds-checked reader of untrusted bytes. A read past the end returns zero and sets failed,
 * which stays set, so a parser can read many fields and check once.
 */
#pragma once

#include <byteswap.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	size_t left;
	/* The numbers are stored in the other byte order. */
	bool swap;
	/* With swap: each number that is read is also written back in the host's order. */
	bool rewrite;
	bool failed;
};

/* Advances past count items and returns the first, or NULL if there are fewer. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t count, size_t item_size)
{
	const uint8_t *start = cursor->at;
	size_t size = 0;

	if (__builtin_mul_overflow(count, item_size, &size) || size > cursor->left) {
		cursor->failed = true;
		cursor->left = 0;
		return NULL;
	}
	cursor->at += size;
	cursor->left -= size;
	return start;
}

static inline void cursor_number(struct cursor *cursor, void *number, size_t size)
{
	const uint8_t *stored = cursor_take(cursor, 1, size);

	if (!stored)
		return;
	if (!cursor->swap) {
		memcpy(number, stored, size);
		return;
	}
	for (size_t i = 0; i < size; i++)
		((uint8_t *)number)[i] = stored[size - 1 - i];
	if (cursor->rewrite)
		memcpy((void *)stored, number, size);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	uint64_t number = 0;

	cursor_number(cursor, &number, sizeof(number));
	return number;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	uint32_t number = 0;

	cursor_number(cursor, &number, sizeof(number));
	return number;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	uint16_t number = 0;

	cursor_number(cursor, &number, sizeof(number));
	return number;
}

/* Advances past size bytes that hold a NUL-terminated string. Returns "" on failure. */
static inline const char *cursor_string(struct cursor *cursor, size_t size)
{
	const char *text = cursor_take(cursor, size, 1);

	if (text && memchr(text, '\0', size))
		return text;
	cursor->failed = true;
	return "";
}

/* The same for a string that follows its 32-bit size, as in perf's struct perf_header_string. */
static inline const char *cursor_sized_string(struct cursor *cursor)
{
	return cursor_string(cursor, cursor_u32(cursor));
}
