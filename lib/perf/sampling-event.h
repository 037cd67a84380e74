/*
 * One open sampling event with its ring buffer and, where the processor needs one, its group
 * leader.
 */
#pragma once

#include "lib/perf/ring.h"

#include <sys/types.h>

/* What to open. */
struct sampling_spec {
	struct perf_event_attr attr;
	/* The config of an event of the same PMU that must lead this one, or 0. */
	uint64_t leader_config;
};

/* As perf_event_open() takes them: { -1, CPU } for a CPU, { 0, -1 } for the calling thread. */
struct sampling_target {
	pid_t pid;
	int cpu;
};

struct sampling_event {
	int fd;
	int leader_fd;
	struct ring ring;
};

struct sampling_totals {
	uint64_t enabled_ns;
	uint64_t running_ns;
	/* Records that found the ring full. Always 0 before Linux 6.0. */
	uint64_t lost;
};

#define SAMPLING_EVENT_EMPTY              \
	{                                 \
		.fd = -1, .leader_fd = -1 \
	}

/*
 * Tests whether the kernel accepts the event, and returns 0 or a negative errno. The event is never
 * enabled, and so takes no counter.
 */
int sampling_event_probe(const struct sampling_spec *spec, struct sampling_target target);

/* Opens the event and no more: it is disabled, and has no ring. event must be empty. */
int sampling_event_open(struct sampling_event *event, const struct sampling_spec *spec,
                        struct sampling_target target);

/*
 * Opens and starts the event. Times in its records are CLOCK_MONOTONIC, and the descriptor is
 * readable when the ring is a quarter full. ring_size is a power of two, and at least a page. Fails
 * with -ENOBUFS if the limit on locked memory has no room for that.
 */
int sampling_event_init(struct sampling_event *event, const struct sampling_spec *spec,
                        struct sampling_target target, size_t ring_size);
void sampling_event_deinit(struct sampling_event *event);

/* The two halves of sampling_event_init(). */
int sampling_event_init_stopped(struct sampling_event *event, const struct sampling_spec *spec,
                                struct sampling_target target, size_t ring_size);
int sampling_event_start(const struct sampling_event *event);

/* Disables the event, which frees its counter at once. What is in the ring can still be read. */
void sampling_event_stop(const struct sampling_event *event);

int sampling_event_read(const struct sampling_event *event, struct sampling_totals *ret);
