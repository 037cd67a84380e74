/*
 * The maps of one address space, sorted by address and without overlaps. After a fork, parent and
 * child share one list until either of them changes it.
 */
#pragma once

#include "lib/base/bisect.h"
#include "lib/sample/dso.h"

/* A range of addresses at which a part of a DSO is mapped. */
struct map {
	uint64_t start;
	uint64_t end;
	/* The offset in the DSO that start corresponds to. */
	uint64_t offset;
	/* Valid as long as the struct maps. */
	const struct dso *dso;
	bool shared;
	/* It is known not to be executable. */
	bool is_data;
};

enum {
	MAP_LIST_HINT_BITS = 6
};

/* The members are here only so that a look-up can be inlined. */
struct map_list {
	size_t references;
	size_t count;
	size_t capacity;
	/* By a hash of the page: what map_list_first_above() last gave. At most count. */
	uint32_t hints[1 << MAP_LIST_HINT_BITS];
	struct map maps[];
};

/* NULL is an empty list. */
struct map_list *map_list_ref(struct map_list *list);
void map_list_unref(struct map_list *list);

/* The map replaces whatever it overlaps. A shared list is copied first, so *list may change. */
int map_list_insert(struct map_list **list, const struct map *map);

/* The index of the first map that ends above the address. The list is not NULL. */
static inline size_t map_list_first_above(const struct map_list *list, uint64_t address)
{
	return bisect_above(&list->maps->end, list->count, sizeof(struct map), address);
}

/* NULL if nothing is mapped there. */
static inline const struct map *map_list_find(struct map_list *list, uint64_t address)
{
	if (!list)
		return NULL;

	const uint64_t hash = (address >> 12) * UINT64_C(0x9e3779b97f4a7c15);
	uint32_t *hint = &list->hints[hash >> (64 - MAP_LIST_HINT_BITS)];
	const struct map *end = list->maps + list->count;
	const struct map *map = list->maps + *hint;

	if (map < end && address >= map->start && address < map->end)
		return map;
	if ((map < end && address >= map->end) || (map > list->maps && address < map[-1].end)) {
		*hint = (uint32_t)map_list_first_above(list, address);
		map = list->maps + *hint;
	}
	return map < end && address >= map->start ? map : NULL;
}

/* The map at the address, or else the first above it, or else NULL. */
const struct map *map_list_find_next(const struct map_list *list, uint64_t address);
