/*
 * The requests that wait for RDMA ports to be read, while the event loop goes on. None waits longer
 * than PORT_READER_PATIENCE_NS.
 */
#pragma once

#include "daemon/count/registry.h"

struct waiters {
	const struct registry *registry;
	TAILQ_HEAD(, waiter) list;
	struct event *timer;
};

/* The caller fills in the first four members, and zeroes the rest. */
struct waiter {
	/* As registry_select() takes them. */
	const struct pattern *cgroup;
	const char *profile;
	/* The wait has ended by then, so it may free the waiter. */
	void (*done)(void *userdata);
	void *userdata;

	/* NULL unless it is waiting. */
	struct waiters *waiters;
	/* CLOCK_MONOTONIC. */
	uint64_t since_ns;
	TAILQ_ENTRY(waiter) link;
};

int waiters_init(struct waiters *waiters, struct event_base *base, const struct registry *registry);
void waiters_deinit(struct waiters *waiters);

/* Returns false, and never calls back, if the waiter selects no port. */
bool waiters_add(struct waiters *waiters, struct waiter *waiter);

/* Ends the waits that can end. */
void waiters_check(struct waiters *waiters);

/* Has every port read, for nobody. */
void waiters_poll(const struct waiters *waiters);

/* Does nothing unless it is waiting. */
void waiter_cancel(struct waiter *waiter);
