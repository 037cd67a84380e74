/*
 * The reader's side of a perf event's ring buffer.
 *
 * Reading is done in rounds, each from ring_begin() to ring_end(). A round covers the records that
 * had been written when it began, and ring_end() returns their space to the kernel. A record from
 * ring_peek() is valid until ring_end() or the next ring_peek().
 */
#pragma once

#include "lib/perf/period-scale.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	/* The size of the data in bytes: a power of two. */
	size_t size;
	uint64_t head;
	uint64_t tail;
	/* A copy of the record that wraps around the end. */
	void *joined;
	/* How often a record had an impossible size, so that the rest of a round was dropped. */
	uint64_t damaged;
	/* For the periods of the round's samples. See ring_update_scale(). */
	struct period_scale scale;
};

/* size is a power of two, and at least a page. Fails with -EPERM at the limit on locked memory. */
int ring_init(struct ring *ring, int fd, size_t size);
void ring_deinit(struct ring *ring);

/* Returns the number of bytes that are waiting. */
size_t ring_begin(struct ring *ring);

/*
 * Updates the scale from the event's times, which the kernel puts in the control page at each
 * sample and whenever it takes the event off its counter. Unlike read(), that interrupts no CPU.
 * Call it in every round, even an empty one.
 */
void ring_update_scale(struct ring *ring, uint64_t now_ns);

/* The round's next record, whole and aligned, or NULL if there is none. */
const struct perf_event_header *ring_peek(struct ring *ring);

static inline void ring_advance(struct ring *ring, const struct perf_event_header *record)
{
	ring->tail += record->size;
}

void ring_end(struct ring *ring);
