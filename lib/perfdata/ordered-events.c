#include "lib/perfdata/ordered-events.h"

#include "lib/base/bisect.h"
#include "lib/base/sort.h"

void ordered_events_deinit(struct ordered_events *queue)
{
	ordered_events_remove(queue, queue->count);
	free(queue->records);
	*queue = (struct ordered_events){};
}

int ordered_events_reserve(struct ordered_events *queue, size_t count)
{
	if (count <= queue->capacity - queue->count)
		return 0;

	const size_t capacity = 2 * (queue->count + count);
	struct ordered_event *grown = reallocarray(queue->records, capacity, sizeof(*grown));

	if (!grown)
		return -ENOMEM;
	queue->records = grown;
	queue->capacity = capacity;
	return 0;
}

int ordered_events_add(struct ordered_events *queue, struct ordered_event record)
{
	if (ordered_events_reserve(queue, 1) < 0)
		return -ENOMEM;
	queue->records[queue->count++] = record;
	queue->copied_bytes += record.is_copy ? record.size : 0;
	return 0;
}

int ordered_events_sort(struct ordered_events *queue)
{
	return sort_by_key(queue->records, queue->count, sizeof(*queue->records));
}

size_t ordered_events_count_until(const struct ordered_events *queue, uint64_t time_ns)
{
	return bisect_above(queue->records, queue->count, sizeof(*queue->records), time_ns);
}

void ordered_events_remove(struct ordered_events *queue, size_t count)
{
	if (count == 0)
		return;
	for (size_t i = 0; i < count && queue->copied_bytes > 0; i++) {
		const struct ordered_event *record = &queue->records[i];

		if (record->is_copy) {
			queue->copied_bytes -= record->size;
			free(record->bytes);
		}
	}
	queue->count -= count;
	memmove(queue->records, queue->records + count, queue->count * sizeof(*queue->records));
}
