#include "daemon/sample/store/merge.h"

#include "lib/base/array.h"

#include <errno.h>
#include <stdlib.h>

void merge_deinit(struct merge *merge)
{
	free(merge->items);
	*merge = (struct merge){};
}

int merge_add(struct merge *merge, void *sequence, uint64_t time_ns)
{
	if (!ARRAY_APPEND(merge->items, merge->count))
		return -ENOMEM;

	size_t at = merge->count - 1;

	for (; at > 0 && merge->items[(at - 1) / 2].time_ns > time_ns; at = (at - 1) / 2)
		merge->items[at] = merge->items[(at - 1) / 2];
	merge->items[at] = (struct merge_item){ time_ns, sequence };
	return 0;
}

static void sink(struct merge *merge, struct merge_item item)
{
	struct merge_item *items = merge->items;
	size_t at = 0;

	for (size_t child = 1; child < merge->count; at = child, child = 2 * child + 1) {
		if (child + 1 < merge->count && items[child + 1].time_ns < items[child].time_ns)
			child++;
		if (items[child].time_ns >= item.time_ns)
			break;
		items[at] = items[child];
	}
	items[at] = item;
}

void merge_advance(struct merge *merge, uint64_t time_ns)
{
	sink(merge, (struct merge_item){ time_ns, merge->items->sequence });
}

void merge_finish(struct merge *merge)
{
	sink(merge, merge->items[--merge->count]);
}
