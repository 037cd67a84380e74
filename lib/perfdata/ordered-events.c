#include "lib/perfdata/ordered-events.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/prioq.h"

static size_t footprint_of(const struct queued_record *record)
{
	return sizeof(*record) + (record->is_copy ? record->size : 0);
}

static void release(struct data_queue *queue, struct queued_record *record)
{
	queue->footprint -= footprint_of(record);
	if (record->is_copy)
		free(record->bytes);
	record->size = 0;
}

void data_queue_deinit(struct data_queue *queue)
{
	for (size_t i = 0; i < queue->count; i++)
		release(queue, &queue->records[i]);
	free(queue->records);
	*queue = (struct data_queue){};
}

int data_queue_add(struct data_queue *queue, const struct queued_record *record)
{
	if (queue->count == queue->capacity) {
		const size_t capacity = MAX(queue->capacity * 2, 1024);
		struct queued_record *grown =
			reallocarray(queue->records, capacity, sizeof(*grown));

		if (!grown) {
			free(record->is_copy ? record->bytes : NULL);
			return -ENOMEM;
		}
		queue->records = grown;
		queue->capacity = capacity;
	}
	queue->records[queue->count++] = *record;
	queue->footprint += footprint_of(record);
	return 0;
}

/* A run is a stretch of records that are in time order already. */
static bool begins_run(const struct data_queue *queue, const struct queued_record *record)
{
	return record == queue->records || record->time_ns < record[-1].time_ns;
}

int data_queue_flush(struct data_queue *queue, uint64_t until_ns, size_t most,
                     int (*take)(void *context, const struct queued_record *record), void *context)
{
	/* The next record of each run. */
	_cleanup_(prioq_deinit) struct prioq runs = {};
	struct queued_record *next = NULL;
	size_t kept = 0;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < queue->count; i++)
		if (begins_run(queue, &queue->records[i]))
			r = prioq_put(&runs, queue->records[i].time_ns, &queue->records[i], NULL);
	for (; r >= 0 && most > 0 && (next = prioq_peek(&runs)) && next->time_ns <= until_ns;
	     most--) {
		r = take(context, next);
		release(queue, next);
		runs.items->data = ++next;
		if (next == queue->records + queue->count || begins_run(queue, next))
			prioq_remove(&runs, 0);
		else
			prioq_update(&runs, 0, next->time_ns);
	}
	for (size_t i = 0; i < queue->count; i++)
		if (queue->records[i].size > 0)
			queue->records[kept++] = queue->records[i];
	queue->count = kept;
	return r;
}
