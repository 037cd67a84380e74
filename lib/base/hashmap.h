/*
 * A hash table with keys of two 64-bit words. It holds its entries by value, side by side, so they
 * can be walked by index. They are in order of insertion, until one is removed.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The first member of every entry. */
struct hash_key {
	uint64_t a;
	uint64_t b;
};

struct hashmap {
	uint32_t entry_size;
	/* The number of slots to begin with: a power of two. */
	uint32_t min_slots;
	uint8_t *entries;
	size_t count;
	/* Open addressing. A slot has one more than an entry's index, or 0. */
	uint32_t *slots;
	size_t n_slots;
};

/*
 * Initialises a table of that entry type. It starts with many slots, so that look-ups seldom
 * collide while it is small.
 */
#define HASHMAP_OF(type)                                      \
	{                                                     \
		.entry_size = sizeof(type), .min_slots = 1024 \
	}

/* Leaves it empty, and ready for use. */
void hashmap_deinit(struct hashmap *map);

/* The key's entry, or NULL if there is none. */
void *hashmap_get(const struct hashmap *map, uint64_t a, uint64_t b);

/* The key's entry, zeroed if it is new, or NULL without memory. A new one may move the others. */
void *hashmap_ensure(struct hashmap *map, uint64_t a, uint64_t b);

/* Removes the key's entry, if there is one. The last entry takes its index. */
void hashmap_remove(struct hashmap *map, uint64_t a, uint64_t b);

static inline void *hashmap_at(const struct hashmap *map, size_t index)
{
	return map->entries + index * map->entry_size;
}

static inline uint32_t hashmap_index(const struct hashmap *map, const void *entry)
{
	return (uint32_t)((size_t)((const uint8_t *)entry - map->entries) / map->entry_size);
}
