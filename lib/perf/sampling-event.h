/* One open sampling event, with its ring and, where the processor demands one, its leader. */
#pragma once

#include "lib/perf/ring.h"

#include <sys/types.h>

struct tap_event {
	struct perf_event_attr attr;
	/* The config of an event of the same PMU that must lead this one, or 0. */
	uint64_t leader_config;
};

/* As perf_event_open() takes them: { -1, CPU } for a CPU, { 0, -1 } for the calling thread. */
struct tap_target {
	pid_t pid;
	int cpu;
};

struct tap {
	int fd;
	int leader_fd;
	struct ring ring;
};

struct tap_totals {
	uint64_t enabled_ns;
	uint64_t running_ns;
	/* Records that found the ring full. Always 0 before Linux 6.0. */
	uint64_t lost;
};

#define TAP_EMPTY                         \
	{                                 \
		.fd = -1, .leader_fd = -1 \
	}

/* Whether the kernel would take the event. It is never enabled, and so takes no counter. */
int tap_probe(const struct tap_event *event, struct tap_target target);

/*
 * Opens and starts the event. Times in its records are CLOCK_MONOTONIC, and the descriptor is
 * readable when the ring is a quarter full. ring_size is a power of two, and at least a page. Fails
 * with -ENOBUFS if the limit on locked memory has no room for that.
 */
int tap_init(struct tap *tap, const struct tap_event *event, struct tap_target target,
             size_t ring_size);
void tap_deinit(struct tap *tap);

/* Frees its counter at once. What is in the ring can still be read. */
void tap_stop(const struct tap *tap);

int tap_read(const struct tap *tap, struct tap_totals *ret);
