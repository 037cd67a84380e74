/*
 * The CPUs that have been online, each in a slot that it keeps for good.
 *
 * An event whose CPU went offline stays frozen after the CPU returns, with no error, and a CPU can
 * go and return between two looks at sysfs. So each CPU holds a sentinel: a disabled group of two,
 * which the kernel breaks up at the moment that it freezes the other events.
 */
#pragma once

#include "daemon/host/uevents.h"
#include "lib/event/event.h"

#include <event2/event.h>
#include <pmud/error.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	CPU_SENTINEL_SIZE = 2
};

struct cpu {
	uint32_t id;
	bool online;
	/*
	 * Changes whenever the CPU goes or comes. Events that were opened under another are dead.
	 */
	uint32_t epoch;
	/* CLOCK_MONOTONIC. This epoch began no earlier. */
	uint64_t epoch_start_ns;
	int sentinel[CPU_SENTINEL_SIZE];
	/* On a hybrid processor, the core PMU that counts on it. Else empty. */
	char pmu[EVENT_PMU_NAME_MAX + 1];
};

struct cpus {
	struct cpu *slots;
	size_t count;

	const char *sysfs;
	char *online_path;
	/* Some online CPU of a hybrid is in no PMU's list yet. */
	bool pmus_unsettled;
	uint64_t checked_ns;
	struct uevents uevents;
	uint64_t n_changes;
	/* If not NULL, it is made active after each change, for work that must wait for the loop.
	 */
	struct event *after_change;
	void (*changed)(void *userdata);
	void *userdata;
};

int cpus_init(struct cpus *cpus, struct event_base *base, const char *sysfs,
              void (*changed)(void *userdata), void *userdata, struct pmud_error *error);
void cpus_deinit(struct cpus *cpus);

/* At least 1. */
size_t cpus_online(const struct cpus *cpus);

/* The CPU's slot. One that has none, because it has been offline all along, gets one. */
int cpus_slot_of(struct cpus *cpus, uint32_t id, size_t *ret);

/* Looks now, and calls changed if any epoch moved. */
void cpus_check(struct cpus *cpus);
