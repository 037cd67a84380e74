/*
 * The queue that puts records in time order, like perf's of the same name. A recorder writes each
 * CPU's ring buffer in one piece, so records arrive as a few long runs that are each in order. The
 * queue merges the runs and does not sort. Records with equal times keep their order.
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
	/* 0 once it has left the queue. */
	uint16_t size;
	bool is_copy;
};

struct ordered_events {
	struct ordered_event *records;
	size_t count;
	size_t capacity;
	/* In bytes, copies included. */
	size_t memory_used;
};

void ordered_events_deinit(struct ordered_events *queue);

/* The queue owns the record's copy from now on, even if this fails. */
int ordered_events_add(struct ordered_events *queue, const struct ordered_event *record);

/* Delivers the oldest records, up to a time and a count. A negative errno from deliver stops it. */
int ordered_events_flush(struct ordered_events *queue, uint64_t until_ns, size_t max_count,
                         int (*deliver)(void *context, const struct ordered_event *record),
                         void *context);
