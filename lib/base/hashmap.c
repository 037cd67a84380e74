#include "lib/base/hashmap.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

void hashmap_deinit(struct hashmap *map)
{
	free(map->entries);
	free(map->slots);
	*map = (struct hashmap){ .entry_size = map->entry_size, .min_slots = map->min_slots };
}

static inline size_t hash_of(struct hash_key key)
{
	const uint64_t mixed = key.a * UINT64_C(0x9e3779b97f4a7c15) + key.b;

	return (size_t)((mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93) >> 32);
}

static inline struct hash_key key_at(const struct hashmap *map, size_t index)
{
	return *(const struct hash_key *)hashmap_at(map, index);
}

/* The key's slot, or the empty one where it would go. */
static inline uint32_t *slot_of(const struct hashmap *map, struct hash_key key)
{
	for (size_t i = hash_of(key);; i++) {
		uint32_t *slot = &map->slots[i & (map->n_slots - 1)];

		if (*slot == 0)
			return slot;

		const struct hash_key found = key_at(map, *slot - 1);

		if (found.a == key.a && found.b == key.b)
			return slot;
	}
}

/* There is room for half as many entries as slots. */
static bool grow(struct hashmap *map)
{
	const size_t n_slots = map->n_slots > 0 ? map->n_slots * 2 : map->min_slots;
	uint8_t *entries = n_slots > INT32_MAX
	                           ? NULL
	                           : reallocarray(map->entries, n_slots / 2, map->entry_size);

	if (!entries)
		return false;
	map->entries = entries;

	uint32_t *slots = calloc(n_slots, sizeof(*slots));

	if (!slots)
		return false;
	free(map->slots);
	map->slots = slots;
	map->n_slots = n_slots;
	for (uint32_t i = 0; i < map->count; i++)
		*slot_of(map, key_at(map, i)) = i + 1;
	return true;
}

void *hashmap_get(const struct hashmap *map, uint64_t a, uint64_t b)
{
	const uint32_t slot = map->count > 0 ? *slot_of(map, (struct hash_key){ a, b }) : 0;

	return slot > 0 ? hashmap_at(map, slot - 1) : NULL;
}

/* Not inlined, so that finding a known entry saves no registers. */
__attribute__((noinline)) static void *add_entry(struct hashmap *map, struct hash_key key)
{
	if (map->count == map->n_slots / 2 && !grow(map))
		return NULL;

	struct hash_key *entry = memset(hashmap_at(map, map->count), 0, map->entry_size);

	*entry = key;
	*slot_of(map, key) = (uint32_t)++map->count;
	return entry;
}

void *hashmap_ensure(struct hashmap *map, uint64_t a, uint64_t b)
{
	void *entry = hashmap_get(map, a, b);

	return entry ? entry : add_entry(map, (struct hash_key){ a, b });
}

void hashmap_remove(struct hashmap *map, uint64_t a, uint64_t b)
{
	void *entry = hashmap_get(map, a, b);

	if (!entry)
		return;

	const size_t mask = map->n_slots - 1;
	size_t hole = (size_t)(slot_of(map, (struct hash_key){ a, b }) - map->slots);

	/* Each later entry whose probe sequence passes through the hole moves back into it. */
	for (size_t i = (hole + 1) & mask; map->slots[i] > 0; i = (i + 1) & mask) {
		if (((i - hash_of(key_at(map, map->slots[i] - 1))) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole] = 0;

	if (hashmap_index(map, entry) < --map->count) {
		*slot_of(map, key_at(map, map->count)) = hashmap_index(map, entry) + 1;
		memcpy(entry, hashmap_at(map, map->count), map->entry_size);
	}
}
