#include "lib/perf/ring.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <string.h>
#include <sys/mman.h>

int ring_init(struct ring *ring, int fd, size_t size)
{
	const size_t page_size = (size_t)getpagesize();

	/* A writable mapping tells the kernel not to overwrite what has not been read. */
	void *memory = mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return error_errno();
	*ring = (struct ring){
		.control = memory,
		.data = (const uint8_t *)memory + page_size,
		.size = size,
	};
	ring->head = ring->tail = ring->control->data_tail;
	return 0;
}

void ring_deinit(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, (size_t)getpagesize() + ring->size);
	free(ring->joined);
	*ring = (struct ring){};
}

static void drop_round(struct ring *ring)
{
	ring->damaged++;
	ring->tail = ring->head;
}

size_t ring_begin(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	if (ring->head - ring->tail > ring->size)
		drop_round(ring);
	return (size_t)(ring->head - ring->tail);
}

void ring_update_scale(struct ring *ring, uint64_t now_ns)
{
	const struct perf_event_mmap_page *page = ring->control;
	const uint32_t sequence = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
	const uint64_t enabled_ns = __atomic_load_n(&page->time_enabled, __ATOMIC_ACQUIRE);
	const uint64_t running_ns = __atomic_load_n(&page->time_running, __ATOMIC_ACQUIRE);

	/*
	 * If another CPU is writing the times, skip the update. The next round's update then covers
	 * this round too.
	 */
	if (sequence % 2 == 0 && sequence == __atomic_load_n(&page->lock, __ATOMIC_RELAXED))
		period_scale_update(&ring->scale, enabled_ns, running_ns, now_ns);
}

static const struct perf_event_header *copy_wrapped(struct ring *ring, size_t offset, size_t size)
{
	const size_t first = ring->size - offset;
	uint8_t *joined = realloc(ring->joined, size);

	if (!joined)
		return NULL;
	memcpy(joined, ring->data + offset, first);
	memcpy(joined + first, ring->data, size - first);
	ring->joined = joined;
	return ring->joined;
}

const struct perf_event_header *ring_peek(struct ring *ring)
{
	const size_t offset = (size_t)(ring->tail & (ring->size - 1));

	if (ring->tail == ring->head)
		return NULL;

	/* Every size is a multiple of eight, so a header never wraps. */
	const struct perf_event_header *record =
		offset % sizeof(uint64_t) == 0 ? (const void *)(ring->data + offset) : NULL;

	if (!record || record->size == 0 || record->size % sizeof(uint64_t) != 0 ||
	    record->size > ring->head - ring->tail) {
		drop_round(ring);
		return NULL;
	}
	return offset + record->size <= ring->size ? record
	                                           : copy_wrapped(ring, offset, record->size);
}

void ring_end(struct ring *ring)
{
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}
