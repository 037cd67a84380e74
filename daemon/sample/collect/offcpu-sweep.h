/*
 * Sweeps: each takes the time for which the sampled cgroups' tasks have been blocked so far. So a
 * long sleep shows while it lasts, and is shared out over the windows that it spans.
 *
 * A sweep reads other tasks' stacks, which may have to be paged in. So it runs in a thread, which
 * shares nothing with the event loop but a socket. No time is lost if a sweep is late or fails: the
 * next one takes it, or the end of the sleep.
 */
#pragma once

#include "daemon/sample/collect/collector.h"
#include "lib/base/buffer.h"

/* Zeroed at first. The times are CLOCK_MONOTONIC. */
struct offcpu_sweep {
	/* For the socket. NULL between sweeps. */
	struct event *readable;
	/* The start of a sample of which the rest has yet to arrive. */
	struct buffer received;
	/* Of the latest sweep, and of the latest that has ended. */
	uint64_t started_ns;
	uint64_t ended_ns;
	/* A sweep should start soon, and not only when it is due. */
	bool is_wanted;
};

/* Abandons a sweep that is under way, and leaves the object as new. */
void offcpu_sweep_deinit(struct offcpu_sweep *sweep);

/* Stores the samples that have arrived, and starts a sweep if one is due. */
void offcpu_sweep_run(struct offcpu_sweep *sweep, const struct collector *collector,
                      struct sampler *sampler);

/*
 * Whether a sweep that started after that time has only just ended, or it is no use to wait for
 * one. If not, it asks for one.
 */
bool offcpu_sweep_catch_up(struct offcpu_sweep *sweep, uint64_t time_ns);
