/*
 * Joins samples with their deferred call chains.
 *
 * With 'perf record --call-graph fp,defer' a sample's chain has the kernel's frames, and then a
 * mark and a cookie. When the thread next returns to user space, the kernel writes its frames there
 * in a record of their own, with the same cookie. That can be much later, and never comes if the
 * thread exits or the recording ends first.
 *
 * Records go in and come out in time order, so those behind a waiting sample are held too. What
 * comes out has ordinary chains, and no deferred record.
 */
#pragma once

#include "lib/base/id-map.h"
#include "lib/sample/record.h"

#include <sys/queue.h>

struct data_deferred {
	/* Gets each record when its turn has come. A negative errno is passed on. */
	int (*give)(void *context, struct record *record);
	void *context;

	/* The first is always a sample that waits. */
	TAILQ_HEAD(, held_record) queue;
	/* Of struct deferred_thread. */
	struct id_map threads;
	/* In bytes: the queue, and what is kept outside it. */
	size_t queued;
	size_t set_aside;

	/* Samples that were given without their frames in user space. */
	uint64_t n_incomplete;
};

/* It must not move afterwards. */
void data_deferred_init(struct data_deferred *deferred,
                        int (*give)(void *context, struct record *record), void *context);
void data_deferred_deinit(struct data_deferred *deferred);

/* Both fail with -ENOMEM, or with what give returned. */
int data_deferred_add(struct data_deferred *deferred, struct record *record);
int data_deferred_finish(struct data_deferred *deferred);
