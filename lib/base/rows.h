/*
 * A table that sums by key: rows of one size, side by side in the order of their first use. Every
 * row type starts with a struct row_key.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct row_key {
	uint64_t a;
	uint64_t b;
};

struct rows {
	size_t row_size;
	uint8_t *data;
	size_t count;
	/* One more than a row's index, or 0. */
	uint32_t *slots;
	size_t n_slots;
};

#define ROWS_OF(type)                    \
	{                                \
		.row_size = sizeof(type) \
	}

void rows_deinit(struct rows *rows);

/* The key's row, zeroed if it is new, or NULL without memory. A new row may move the others. */
void *rows_get(struct rows *rows, uint64_t a, uint64_t b);

/* NULL if there is none. */
void *rows_find(const struct rows *rows, uint64_t a, uint64_t b);

static inline void *rows_at(const struct rows *rows, size_t index)
{
	return rows->data + index * rows->row_size;
}

static inline uint32_t rows_index(const struct rows *rows, const void *row)
{
	return (uint32_t)((size_t)((const uint8_t *)row - rows->data) / rows->row_size);
}
