/* A hashmap from 64-bit IDs to pointers that it does not own. One that is all zero is empty. */
#pragma once

#include "lib/base/hashmap.h"

#include <errno.h>

struct id_map {
	struct hashmap map;
};

struct id_map_entry {
	struct hash_key key;
	void *value;
};

static inline void id_map_deinit(struct id_map *ids)
{
	hashmap_deinit(&ids->map);
}

static inline void *id_map_get(const struct id_map *ids, uint64_t id)
{
	const struct id_map_entry *entry = hashmap_get(&ids->map, id, 0);

	return entry ? entry->value : NULL;
}

/* Replacing a value cannot fail. */
static inline int id_map_put(struct id_map *ids, uint64_t id, void *value)
{
	ids->map.entry_size = sizeof(struct id_map_entry);
	ids->map.min_slots = 8;

	struct id_map_entry *entry = hashmap_ensure(&ids->map, id, 0);

	if (!entry)
		return -ENOMEM;
	entry->value = value;
	return 0;
}

static inline void id_map_remove(struct id_map *ids, uint64_t id)
{
	hashmap_remove(&ids->map, id, 0);
}

static inline size_t id_map_count(const struct id_map *ids)
{
	return ids->map.count;
}

/* For visiting every value. No ID may be removed meanwhile. */
static inline void *id_map_at(const struct id_map *ids, size_t index)
{
	return ((const struct id_map_entry *)hashmap_at(&ids->map, index))->value;
}
