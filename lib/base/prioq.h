/*
 * A priority queue: a binary heap of pointers that it does not own, with the least key first. Of
 * two items with one key, that at the lower address comes first.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct prioq {
	struct prioq_item {
		uint64_t key;
		void *data;
		size_t *index;
	} * items;
	size_t count;
};

void prioq_deinit(struct prioq *queue);

/*
 * Unless index is NULL, the queue keeps *index equal to the item's position in the heap. The first
 * is at 0.
 */
int prioq_put(struct prioq *queue, uint64_t key, void *data, size_t *index);

/* Gives the item at that position a new key. */
void prioq_update(struct prioq *queue, size_t index, uint64_t key);

void prioq_remove(struct prioq *queue, size_t index);

/* The first item, or NULL if there is none. */
static inline void *prioq_peek(const struct prioq *queue)
{
	return queue->count > 0 ? queue->items->data : NULL;
}

/* The key for a queue that is to have the largest size first. */
static inline uint64_t prioq_descending(uint64_t size)
{
	return UINT64_MAX - size;
}
