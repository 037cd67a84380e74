/*
 * A caller's wait for a back end that refreshes asynchronously. The caller owns the request, and
 * must cancel it before it frees it.
 */
#pragma once

#include "lib/config/pattern.h"

#include <sys/queue.h>

struct selection;

TAILQ_HEAD(refresh_queue, refresh_request);

/* The caller fills in the members down to periodic, and zeroes the rest. */
struct refresh_request {
	/* The filters, as registry_select() takes them. */
	const struct pattern *cgroup;
	const char *profile;
	/* Called after the request has left its queue, so it may free the request. */
	void (*done)(void *userdata);
	void *userdata;
	/*
	 * For a caller that may not see everything: what it has selected, which is only used while
	 * the request is being made, and whether it may wait for no device.
	 */
	const struct selection *selection;
	bool without_devices;
	/* It is made on a timer: see counting_refresh_periodic(). */
	bool periodic;

	/* The back end's queue while the request is pending, and else NULL. */
	struct refresh_queue *queue;
	TAILQ_ENTRY(refresh_request) link;
	/* CLOCK_MONOTONIC: when the request was made. */
	uint64_t since_ns;
};

/* Does nothing unless the request is pending. */
static inline void refresh_request_cancel(struct refresh_request *request)
{
	if (request->queue)
		TAILQ_REMOVE(request->queue, request, link);
	request->queue = NULL;
}
