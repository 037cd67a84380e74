/*
 * When the rings are next drained, if no ring fills and no client asks before then.
 *
 * Waking up costs more than collecting a few samples, so samples wait in their rings unless they
 * are the first of a process, whose mappings and files must be fetched before it exits. The BPF
 * walker wakes the daemon for those. Without it the daemon has to look, ten times a second.
 */
#pragma once

#include "daemon/sample/walker/walker.h"
#include "lib/base/loop.h"

/* The longest that a process's first sample waits. */
#define SCHEDULE_POLL_NS (100 * NS_PER_MS)

struct schedule {
	struct event *timer;
	/* For the walker's wake-ups. NULL while there is no walker. */
	struct event *wakeup;
	struct walker *walker;
	/* CLOCK_MONOTONIC: when the wake-ups so far would end, at one for each SCHEDULE_POLL_NS. */
	uint64_t wakeups_end_ns;
	/* They come so often that it is cheaper to poll. */
	bool is_flooded;
};

/* The callback is to drain the rings. */
int schedule_init(struct schedule *schedule, struct event_base *base, event_callback_fn callback,
                  void *userdata);
void schedule_deinit(struct schedule *schedule);

/* walker may be NULL, and must be set to that before it is freed. */
void schedule_set_walker(struct schedule *schedule, struct walker *walker);

/* Call it before each drain, so that no sample can come between the two unannounced. */
void schedule_take_wakeups(struct schedule *schedule, uint64_t now_ns);

/* Has the callback called after that time, or sooner for a wake-up. */
int schedule_next(struct schedule *schedule, uint64_t delay_ns);
void schedule_stop(struct schedule *schedule);
