#include "lib/base/prioq.h"

#include "lib/base/array.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

void prioq_deinit(struct prioq *queue)
{
	free(queue->items);
	*queue = (struct prioq){};
}

/*
 * Branch-free: when the queue merges sorted streams, a branch here would be mispredicted half of
 * the time.
 */
static bool is_before(const struct prioq_item *a, const struct prioq_item *b)
{
	return (a->key < b->key) | ((a->key == b->key) & ((uintptr_t)a->data < (uintptr_t)b->data));
}

static void place(struct prioq *queue, size_t index, struct prioq_item item)
{
	queue->items[index] = item;
	if (item.index)
		*item.index = index;
}

/* Moves a hole up or down from that index until the item belongs in it. */
static inline void sift(struct prioq *queue, size_t at, struct prioq_item item)
{
	const struct prioq_item *items = queue->items;
	const size_t count = queue->count;

	for (; at > 0 && is_before(&item, &items[(at - 1) / 2]); at = (at - 1) / 2)
		place(queue, at, items[(at - 1) / 2]);
	for (size_t child = 0; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && is_before(&items[child + 1], &items[child]);
		if (!is_before(&items[child], &item))
			break;
		place(queue, at, items[child]);
	}
	place(queue, at, item);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): *index is written through the item. */
int prioq_put(struct prioq *queue, uint64_t key, void *data, size_t *index)
{
	if (!ARRAY_APPEND(queue->items, queue->count))
		return -ENOMEM;
	sift(queue, queue->count - 1, (struct prioq_item){ key, data, index });
	return 0;
}

void prioq_update(struct prioq *queue, size_t index, uint64_t key)
{
	const struct prioq_item *item = &queue->items[index];

	sift(queue, index, (struct prioq_item){ key, item->data, item->index });
}

void prioq_remove(struct prioq *queue, size_t index)
{
	if (index < --queue->count)
		sift(queue, index, queue->items[queue->count]);
}
