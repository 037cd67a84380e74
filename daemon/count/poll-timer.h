/*
 * A timer for reading events that may be multiplexed. It keeps the scaling windows (see
 * lib/perf/scaler.h) short when no client reads, so that a total does not depend on whether a
 * client reads. On a large host it fires less often, to bound its CPU time.
 */
#pragma once

#include "daemon/count/backend.h"

struct poll_timer {
	/* Reads the events, and returns whether there are any. If not, the timer stops. */
	bool (*poll)(struct backend *backend);
	struct backend *backend;
	/* Polling takes at most one part in this many of a CPU. */
	uint32_t duty;
	struct event *timer;
};

int poll_timer_init(struct poll_timer *poll_timer, struct backend *backend,
                    bool (*poll)(struct backend *backend), uint32_t duty);
void poll_timer_deinit(struct poll_timer *poll_timer);

/* Does nothing if the timer is running. */
void poll_timer_start(struct poll_timer *poll_timer);
