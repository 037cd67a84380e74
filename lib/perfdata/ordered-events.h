/*
 * The queue that puts records in time order, like perf's of the same name. A recorder writes each
 * CPU's ring buffer in one piece, so records arrive as a few long runs that are each in order. The
 * queue merges those runs. Records with equal times keep their order.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ordered_event {
	uint64_t time_ns;
	union {
		/* The record's offset in the file, from which it is read again. */
		uint64_t offset;
		/* If is_copy: the record itself, which the queue frees. */
		uint8_t *bytes;
	};
	/* The index of its evsel. */
	uint32_t evsel;
	uint16_t size;
	bool is_sample;
	bool is_copy;
};

struct ordered_events {
	struct ordered_event *records;
	size_t count;
	size_t capacity;
	/* The sum of the sizes of the copies. */
	size_t copied_bytes;
};

void ordered_events_deinit(struct ordered_events *queue);

/* Makes room for that many more records. Any but copies may then be appended directly. */
int ordered_events_reserve(struct ordered_events *queue, size_t count);

/* Unless this fails, with -ENOMEM, the queue owns the record's copy from now on. */
int ordered_events_add(struct ordered_events *queue, struct ordered_event record);

/* In bytes, copies included. */
static inline size_t ordered_events_memory(const struct ordered_events *queue)
{
	return queue->count * sizeof(*queue->records) + queue->copied_bytes;
}

/* Puts the records in order. Fails only with -ENOMEM. */
int ordered_events_sort(struct ordered_events *queue);

/* How many records of a sorted queue are no later than the time. */
size_t ordered_events_count_until(const struct ordered_events *queue, uint64_t time_ns);

/* Removes that many records from the front. */
void ordered_events_remove(struct ordered_events *queue, size_t count);
