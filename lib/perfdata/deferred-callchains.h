/*
 * Merges samples with their deferred callchains.
 *
 * With 'perf record --call-graph fp,defer' a sample's callchain has the kernel's frames, then a
 * marker and a cookie. When the thread next returns to user space, the kernel writes the user
 * frames in a separate record with the same cookie. That can be much later, and never happens if
 * the thread exits or the recording ends first.
 *
 * Records go in and come out in time order, so those behind a waiting sample are queued too. The
 * output has ordinary callchains and no deferred records.
 */
#pragma once

#include "lib/base/id-map.h"
#include "lib/sample/record.h"

#include <sys/queue.h>

struct deferred_callchains {
	/* Receives the output. A negative errno from it is returned to the caller. */
	int (*deliver)(void *context, struct record *record);
	void *context;

	/* The first record in the queue is always a sample that waits for its callchain. */
	TAILQ_HEAD(, pending_record) queue;
	/* A struct deferred_thread for each TID. */
	struct id_map threads;
	/*
	 * Bytes in the queue, and bytes kept outside it: each thread's latest callchain, and
	 * "parked" samples, which were taken out of a full queue while they still wait.
	 */
	size_t queued_bytes;
	size_t unqueued_bytes;

	/* Samples that were delivered without their user frames. */
	uint64_t n_incomplete;
};

/* The struct must not move afterwards. */
void deferred_callchains_init(struct deferred_callchains *deferred,
                              int (*deliver)(void *context, struct record *record), void *context);
void deferred_callchains_deinit(struct deferred_callchains *deferred);

/* Whether a record that has no callchain would go straight through. */
static inline bool deferred_callchains_is_idle(const struct deferred_callchains *deferred)
{
	return id_map_count(&deferred->threads) == 0;
}

/* Both fail with -ENOMEM, or with what deliver returned. */
int deferred_callchains_add(struct deferred_callchains *deferred, struct record *record);
int deferred_callchains_finish(struct deferred_callchains *deferred);
