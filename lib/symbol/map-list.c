#include "lib/symbol/map-list.h"

#include <sys/param.h>

enum {
	HINT_BITS = 6
};

struct layout {
	size_t references;
	size_t count;
	size_t capacity;
	/* By a hash of the address: what was found there last. Any index below count will do. */
	uint32_t hints[1 << HINT_BITS];
	struct map mappings[];
};

struct layout *layout_ref(struct layout *layout)
{
	if (layout)
		layout->references++;
	return layout;
}

void layout_unref(struct layout *layout)
{
	if (layout && --layout->references == 0)
		free(layout);
}

/* The first mapping that ends above the address. */
static size_t first_above(const struct layout *layout, uint64_t address)
{
	size_t low = 0;

	for (size_t high = layout->count; low < high;) {
		const size_t middle = (low + high) / 2;

		if (layout->mappings[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* An insertion into the middle of a mapping adds two. */
static int make_room(struct layout **layout)
{
	struct layout *old = *layout;
	const size_t count = old ? old->count : 0;

	if (old && old->references == 1 && count + 2 <= old->capacity)
		return 0;

	const size_t capacity = count + count / 2 + 8;
	struct layout *copy = malloc(sizeof(*copy) + capacity * sizeof(*copy->mappings));

	if (!copy)
		return -ENOMEM;
	*copy = (struct layout){ .references = 1, .count = count, .capacity = capacity };
	if (old)
		memcpy(copy->mappings, old->mappings, count * sizeof(*copy->mappings));
	layout_unref(old);
	*layout = copy;
	return 0;
}

int layout_insert(struct layout **layout, const struct map *mapping)
{
	if (mapping->end <= mapping->start)
		return 0;
	if (make_room(layout) < 0)
		return -ENOMEM;

	struct map *all = (*layout)->mappings;
	const size_t count = (*layout)->count;
	const size_t first = first_above(*layout, mapping->start);
	size_t after = first;
	struct map pieces[3];
	size_t n_pieces = 0;

	while (after < count && all[after].start < mapping->end)
		after++;
	if (after > first && all[first].start < mapping->start) {
		pieces[n_pieces] = all[first];
		pieces[n_pieces++].end = mapping->start;
	}
	pieces[n_pieces++] = *mapping;
	if (after > first && all[after - 1].end > mapping->end) {
		pieces[n_pieces] = all[after - 1];
		pieces[n_pieces].offset += mapping->end - all[after - 1].start;
		pieces[n_pieces++].start = mapping->end;
	}
	memmove(&all[first + n_pieces], &all[after], (count - after) * sizeof(*all));
	memcpy(&all[first], pieces, n_pieces * sizeof(*all));
	(*layout)->count = count - (after - first) + n_pieces;
	memset((*layout)->hints, 0, sizeof((*layout)->hints));
	return 0;
}

const struct map *layout_find(struct layout *layout, uint64_t address)
{
	if (!layout)
		return NULL;

	uint32_t *hint =
		&layout->hints[(address >> 12) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HINT_BITS)];
	const struct map *mapping = &layout->mappings[*hint];

	if (address >= mapping->start && address < mapping->end)
		return mapping;

	const size_t index = first_above(layout, address);

	if (index == layout->count || layout->mappings[index].start > address)
		return NULL;
	*hint = (uint32_t)index;
	return &layout->mappings[index];
}
