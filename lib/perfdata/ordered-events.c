#include "lib/perfdata/ordered-events.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"

struct run {
	/* That of next, kept here so that ordering the heap touches nothing else. */
	uint64_t time_ns;
	struct queued_record *next;
	struct queued_record *end;
};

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

static bool is_before(const struct run *a, const struct run *b)
{
	return (a->time_ns < b->time_ns) | ((a->time_ns == b->time_ns) & (a->next < b->next));
}

static inline void sift_down(struct run *heap, size_t count, size_t at)
{
	const struct run sinking = heap[at];

	for (size_t child = 0; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && is_before(&heap[child + 1], &heap[child]);
		if (!is_before(&heap[child], &sinking))
			break;
		heap[at] = heap[child];
	}
	heap[at] = sinking;
}

static int find_runs(const struct data_queue *queue, struct run **heap, size_t *count)
{
	struct run *run = NULL;

	for (size_t i = 0; i < queue->count; i++) {
		struct queued_record *record = &queue->records[i];

		if (!run || record->time_ns < record[-1].time_ns) {
			run = ARRAY_APPEND(*heap, *count);
			if (!run)
				return -ENOMEM;
			run->next = record;
			run->time_ns = record->time_ns;
		}
		run->end = record + 1;
	}
	for (size_t i = *count / 2; i-- > 0;)
		sift_down(*heap, *count, i);
	return 0;
}

int data_queue_flush(struct data_queue *queue, uint64_t until_ns, size_t most,
                     int (*take)(void *context, const struct queued_record *record), void *context)
{
	_cleanup_free_ struct run *heap = NULL;
	size_t n_runs = 0;
	size_t kept = 0;
	int r = find_runs(queue, &heap, &n_runs);

	for (; r >= 0 && most > 0 && n_runs > 0 && heap->time_ns <= until_ns; most--) {
		r = take(context, heap->next);
		release(queue, heap->next);
		if (++heap->next == heap->end)
			*heap = heap[--n_runs];
		else
			heap->time_ns = heap->next->time_ns;
		sift_down(heap, n_runs, 0);
	}
	for (size_t i = 0; i < queue->count; i++)
		if (queue->records[i].size > 0)
			queue->records[kept++] = queue->records[i];
	queue->count = kept;
	return r;
}
