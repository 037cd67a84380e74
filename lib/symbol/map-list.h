/*
 * The maps of one address space, sorted by address and without overlaps. After a fork, parent and
 * child share one list until either of them changes it.
 */
#pragma once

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

struct map_list;

/* NULL is an empty list. */
struct map_list *map_list_ref(struct map_list *list);
void map_list_unref(struct map_list *list);

/* The map replaces whatever it overlaps. A shared list is copied first, so *list may change. */
int map_list_insert(struct map_list **list, const struct map *map);

/* NULL if nothing is mapped there. */
const struct map *map_list_find(struct map_list *list, uint64_t address);

/* The map at the address, or else the first above it, or else NULL. */
const struct map *map_list_find_next(const struct map_list *list, uint64_t address);
