/* A hash table from 64-bit keys to pointers that it does not own. A value is never NULL. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct id_map {
	/*
	 * value is NULL in an empty one. Walk them to visit every value, but change no key
	 * meanwhile.
	 */
	struct id_map_slot {
		uint64_t key;
		void *value;
	} * slots;
	size_t capacity;
	size_t count;
};

void id_map_deinit(struct id_map *map);

void *id_map_get(const struct id_map *map, uint64_t key);

/* Replacing a value cannot fail. */
int id_map_put(struct id_map *map, uint64_t key, void *value);

void id_map_remove(struct id_map *map, uint64_t key);
