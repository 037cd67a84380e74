/*
 * Records that wait for their turn. A recorder writes each CPU's ring in one piece, so they arrive
 * as a few long runs in time order, and are merged and not sorted. Ties keep their order.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct queued_record {
	uint64_t time_ns;
	union {
		/* Where to read it again. */
		uint64_t offset;
		/* With is_copy: the queue frees it. */
		uint8_t *bytes;
	};
	uint32_t event;
	/* 0 once it has left the queue. */
	uint16_t size;
	bool is_copy;
};

struct data_queue {
	struct queued_record *records;
	size_t count;
	size_t capacity;
	/* In bytes, copies included. */
	size_t footprint;
};

void data_queue_deinit(struct data_queue *queue);

/* Takes over a copy, even when it fails. */
int data_queue_add(struct data_queue *queue, const struct queued_record *record);

/* Hands out the oldest records, up to a time and a number. A negative errno from take ends it. */
int data_queue_flush(struct data_queue *queue, uint64_t until_ns, size_t most,
                     int (*take)(void *context, const struct queued_record *record), void *context);
