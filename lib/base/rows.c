#include "lib/base/rows.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Small tables are the busiest, and so sparse that a look-up seldom takes a second step. */
enum {
	SLOTS_MIN = 1024
};

void rows_deinit(struct rows *rows)
{
	free(rows->data);
	free(rows->slots);
	*rows = (struct rows){ .row_size = rows->row_size };
}

/* The key's slot, or the empty one where it would go. */
static inline uint32_t *slot_of(const struct rows *rows, uint64_t a, uint64_t b)
{
	const uint64_t mixed = a * UINT64_C(0x9e3779b97f4a7c15) + b;
	const uint64_t hash = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);

	for (size_t i = (size_t)(hash >> 32);; i++) {
		uint32_t *slot = &rows->slots[i & (rows->n_slots - 1)];

		if (*slot == 0)
			return slot;

		const struct row_key *key = rows_at(rows, *slot - 1);

		if (key->a == a && key->b == b)
			return slot;
	}
}

/* There is room for half as many rows as slots. */
static bool grow(struct rows *rows)
{
	const size_t n_slots = rows->n_slots > 0 ? rows->n_slots * 2 : SLOTS_MIN;
	uint8_t *data =
		n_slots > INT32_MAX ? NULL : reallocarray(rows->data, n_slots / 2, rows->row_size);

	if (!data)
		return false;
	rows->data = data;

	uint32_t *slots = calloc(n_slots, sizeof(*slots));

	if (!slots)
		return false;
	free(rows->slots);
	rows->slots = slots;
	rows->n_slots = n_slots;
	for (uint32_t i = 0; i < rows->count; i++) {
		const struct row_key *key = rows_at(rows, i);

		*slot_of(rows, key->a, key->b) = i + 1;
	}
	return true;
}

void *rows_find(const struct rows *rows, uint64_t a, uint64_t b)
{
	const uint32_t slot = rows->count > 0 ? *slot_of(rows, a, b) : 0;

	return slot > 0 ? rows_at(rows, slot - 1) : NULL;
}

/* Apart, so that finding a known row saves no registers. */
__attribute__((noinline)) static void *add(struct rows *rows, uint64_t a, uint64_t b)
{
	if (rows->count == rows->n_slots / 2 && !grow(rows))
		return NULL;

	struct row_key *key = memset(rows_at(rows, rows->count), 0, rows->row_size);

	*key = (struct row_key){ a, b };
	*slot_of(rows, a, b) = (uint32_t)++rows->count;
	return key;
}

void *rows_get(struct rows *rows, uint64_t a, uint64_t b)
{
	void *row = rows_find(rows, a, b);

	return row ? row : add(rows, a, b);
}
