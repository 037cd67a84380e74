/*
 * Reads events that may share a counter, on a timer. That keeps scaling windows short when no
 * client asks, so that a total does not depend on whether one does. On a large host the sweeps are
 * spread out, to keep their share of a CPU.
 */
#pragma once

#include "daemon/count/backend.h"

struct sweeper {
	/* Returns whether there is still anything to sweep. */
	bool (*poll)(struct backend *backend);
	struct backend *backend;
	/* Sweeps take one part in this many of a CPU. */
	uint32_t duty;
	struct event *timer;
};

int sweeper_init(struct sweeper *sweeper, struct backend *backend,
                 bool (*poll)(struct backend *backend), uint32_t duty);
void sweeper_deinit(struct sweeper *sweeper);

/* There is something to sweep. */
void sweeper_start(struct sweeper *sweeper);
