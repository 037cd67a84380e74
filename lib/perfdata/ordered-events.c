#include "lib/perfdata/ordered-events.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/prioq.h"

static size_t memory_of(const struct ordered_event *record)
{
	return sizeof(*record) + (record->is_copy ? record->size : 0);
}

static void release_record(struct ordered_events *queue, struct ordered_event *record)
{
	queue->memory_used -= memory_of(record);
	if (record->is_copy)
		free(record->bytes);
	record->size = 0;
}

void ordered_events_deinit(struct ordered_events *queue)
{
	for (size_t i = 0; i < queue->count; i++)
		release_record(queue, &queue->records[i]);
	free(queue->records);
	*queue = (struct ordered_events){};
}

int ordered_events_add(struct ordered_events *queue, const struct ordered_event *record)
{
	if (queue->count == queue->capacity) {
		const size_t capacity = MAX(queue->capacity * 2, 1024);
		struct ordered_event *grown =
			reallocarray(queue->records, capacity, sizeof(*grown));

		if (!grown) {
			free(record->is_copy ? record->bytes : NULL);
			return -ENOMEM;
		}
		queue->records = grown;
		queue->capacity = capacity;
	}
	queue->records[queue->count++] = *record;
	queue->memory_used += memory_of(record);
	return 0;
}

/* A run is a stretch of records that are in time order already. */
static bool begins_run(const struct ordered_events *queue, const struct ordered_event *record)
{
	return record == queue->records || record->time_ns < record[-1].time_ns;
}

int ordered_events_flush(struct ordered_events *queue, uint64_t until_ns, size_t max_count,
                         int (*deliver)(void *context, const struct ordered_event *record),
                         void *context)
{
	/* The next record of each run. */
	_cleanup_(prioq_deinit) struct prioq runs = {};
	struct ordered_event *next = NULL;
	size_t kept = 0;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < queue->count; i++)
		if (begins_run(queue, &queue->records[i]))
			r = prioq_put(&runs, queue->records[i].time_ns, &queue->records[i], NULL);
	while (r >= 0 && max_count > 0 && (next = prioq_peek(&runs)) && next->time_ns <= until_ns) {
		/* A run is followed without touching the heap until another may be due. */
		const uint64_t before_ns = MIN(until_ns, prioq_second_key(&runs));
		bool has_ended = false;

		do {
			r = deliver(context, next);
			release_record(queue, next++);
			max_count--;
			has_ended =
				next == queue->records + queue->count || begins_run(queue, next);
		} while (r >= 0 && max_count > 0 && !has_ended && next->time_ns < before_ns);

		runs.items->data = next;
		if (has_ended)
			prioq_remove(&runs, 0);
		else
			prioq_update(&runs, 0, next->time_ns);
	}
	/* Close the gaps that the delivered records have left. */
	for (size_t i = 0; i < queue->count; i++)
		if (queue->records[i].size > 0)
			queue->records[kept++] = queue->records[i];
	queue->count = kept;
	return r;
}
