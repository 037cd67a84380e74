/*
 * The requests that wait for RDMA ports to be read, while the event loop goes on. None waits longer
 * than PORT_READER_PATIENCE_NS.
 */
#pragma once

#include "daemon/count/registry.h"

struct queue {
	const struct registry *registry;
	TAILQ_HEAD(, refresh_request) list;
	struct event *timer;
};

/* The caller fills in the first four members, and zeroes the rest. */
struct refresh_request {
	/* As registry_select() takes them. */
	const struct pattern *cgroup;
	const char *profile;
	/* The wait has ended by then, so it may free the waiter. */
	void (*done)(void *userdata);
	void *userdata;

	/* NULL unless it is waiting. */
	struct queue *queue;
	/* CLOCK_MONOTONIC. */
	uint64_t since_ns;
	TAILQ_ENTRY(refresh_request) link;
};

int waiters_init(struct queue *queue, struct event_base *base, const struct registry *registry);
void waiters_deinit(struct queue *queue);

/* Returns false, and never calls back, if the waiter selects no port. */
bool waiters_add(struct queue *queue, struct refresh_request *refresh_request);

/* Ends the waits that can end. */
void waiters_check(struct queue *queue);

/* Has every port read, for nobody. */
void waiters_poll(const struct queue *queue);

/* Does nothing unless it is waiting. */
void refresh_request_cancel(struct refresh_request *refresh_request);
