#include "lib/base/id-map.h"

#include <errno.h>
#include <stdlib.h>

void id_map_deinit(struct id_map *map)
{
	free(map->slots);
	*map = (struct id_map){};
}

static size_t home_of(const struct id_map *map, uint64_t key)
{
	return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >>
	                (64 - __builtin_ctzll(map->capacity)));
}

/* The key's slot, or the empty one where it would go. */
static struct id_map_slot *slot_of(const struct id_map *map, uint64_t key)
{
	size_t i = home_of(map, key);

	while (map->slots[i].value && map->slots[i].key != key)
		i = (i + 1) & (map->capacity - 1);
	return &map->slots[i];
}

void *id_map_get(const struct id_map *map, uint64_t key)
{
	return map->count > 0 ? slot_of(map, key)->value : NULL;
}

static int grow(struct id_map *map)
{
	struct id_map grown = { .capacity = map->capacity > 0 ? map->capacity * 2 : 16,
		                .count = map->count };

	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return -ENOMEM;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].value)
			*slot_of(&grown, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = grown;
	return 0;
}

int id_map_put(struct id_map *map, uint64_t key, void *value)
{
	if (!id_map_get(map, key)) {
		if ((map->count + 1) * 4 > map->capacity * 3 && grow(map) < 0)
			return -ENOMEM;
		map->count++;
	}
	*slot_of(map, key) = (struct id_map_slot){ key, value };
	return 0;
}

void id_map_remove(struct id_map *map, uint64_t key)
{
	if (!id_map_get(map, key))
		return;

	const size_t mask = map->capacity - 1;
	size_t hole = (size_t)(slot_of(map, key) - map->slots);

	/* Whatever had to step over the hole to find room moves back into it. */
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		if (((i - home_of(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].value = NULL;
	map->count--;
}
