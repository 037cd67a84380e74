#include "lib/symbol/map-list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct map_list *map_list_ref(struct map_list *list)
{
	if (list)
		list->references++;
	return list;
}

void map_list_unref(struct map_list *list)
{
	if (list && --list->references == 0)
		free(list);
}

/* Makes the list private, with room for two more maps: inserting one may split another. */
static int make_writable(struct map_list **list)
{
	struct map_list *old = *list;
	const size_t count = old ? old->count : 0;

	if (old && old->references == 1 && count + 2 <= old->capacity)
		return 0;

	const size_t capacity = count + count / 2 + 8;
	struct map_list *copy = malloc(sizeof(*copy) + capacity * sizeof(*copy->maps));

	if (!copy)
		return -ENOMEM;
	*copy = (struct map_list){ .references = 1, .count = count, .capacity = capacity };
	if (old)
		memcpy(copy->maps, old->maps, count * sizeof(*copy->maps));
	map_list_unref(old);
	*list = copy;
	return 0;
}

int map_list_insert(struct map_list **list, const struct map *map)
{
	if (map->end <= map->start)
		return 0;
	if (make_writable(list) < 0)
		return -ENOMEM;

	struct map *all = (*list)->maps;
	const size_t count = (*list)->count;
	const size_t first = map_list_first_above(*list, map->start);
	size_t after = first;
	struct map pieces[3];
	size_t n_pieces = 0;

	while (after < count && all[after].start < map->end)
		after++;
	if (after > first && all[first].start < map->start) {
		pieces[n_pieces] = all[first];
		pieces[n_pieces++].end = map->start;
	}
	pieces[n_pieces++] = *map;
	if (after > first && all[after - 1].end > map->end) {
		pieces[n_pieces] = all[after - 1];
		pieces[n_pieces].offset += map->end - all[after - 1].start;
		pieces[n_pieces++].start = map->end;
	}
	memmove(&all[first + n_pieces], &all[after], (count - after) * sizeof(*all));
	memcpy(&all[first], pieces, n_pieces * sizeof(*all));
	(*list)->count = count - (after - first) + n_pieces;
	memset((*list)->hints, 0, sizeof((*list)->hints));
	return 0;
}

const struct map *map_list_find_next(const struct map_list *list, uint64_t address)
{
	if (!list)
		return NULL;

	const size_t index = map_list_first_above(list, address);

	return index < list->count ? &list->maps[index] : NULL;
}
