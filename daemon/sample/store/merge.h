/* Several sequences that are each in time order, visited as one: a heap of their next times. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct merge {
	/* The first is the earliest. */
	struct merge_item {
		uint64_t time_ns;
		void *sequence;
	} * items;
	size_t count;
};

void merge_deinit(struct merge *merge);

int merge_add(struct merge *merge, void *sequence, uint64_t time_ns);

/* The sequence whose turn it is, or NULL when all have ended. */
static inline void *merge_first(const struct merge *merge)
{
	return merge->count > 0 ? merge->items->sequence : NULL;
}

/* That sequence has moved on to a later time, or has ended. */
void merge_advance(struct merge *merge, uint64_t time_ns);
void merge_finish(struct merge *merge);
