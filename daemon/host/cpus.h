/*
 * The CPUs that have been online. Each has a slot, an index that never changes.
 *
 * A perf event whose CPU went offline stays frozen after the CPU returns, and reports no error. A
 * CPU can also go and return between two reads of sysfs. So each CPU has a sentinel: a disabled
 * group of two dummy events, which the kernel breaks up at the moment that it freezes the other
 * events.
 */
#pragma once

#include "daemon/host/uevents.h"
#include "lib/base/bitmap.h"
#include "lib/event/event.h"

#include <limits.h>

enum {
	CPU_SENTINEL_SIZE = 2
};

struct cpu {
	uint32_t id;
	bool online;
	/* It runs without the scheduler's tick, so its work is not to be interrupted. */
	bool nohz_full;
	/* Rises when the CPU goes offline or online. Events of an earlier epoch are frozen. */
	uint32_t epoch;
	/* CLOCK_MONOTONIC. This epoch began no earlier. */
	uint64_t epoch_start_ns;
	int sentinel[CPU_SENTINEL_SIZE];
	/* On a hybrid processor, the core PMU of this CPU. Else empty. */
	char pmu[EVENT_PMU_NAME_MAX + 1];
};

struct cpus {
	struct cpu *slots;
	size_t count;

	const char *sysfs;
	char online_path[PATH_MAX];
	/* Some online CPU of a hybrid is in no PMU's list yet. */
	bool pmus_incomplete;
	uint64_t checked_ns;
	struct bitmap nohz_full;
	/* See cpus_follow(). The number as it was at the last check that left nothing to retry. */
	const volatile __u64 *hotplug_steps;
	uint64_t checked_steps;
	struct uevents uevents;
	uint64_t n_changes;
	/* Optional. It is activated after each change, for work that must run from the loop. */
	struct event *after_change;
	void (*changed)(void *userdata);
	void *userdata;
};

int cpus_init(struct cpus *cpus, struct event_base *base, const char *sysfs,
              void (*changed)(void *userdata), void *userdata, struct pmud_error *error);
void cpus_deinit(struct cpus *cpus);

/* How many are online, but at least 1. */
size_t cpus_online(const struct cpus *cpus);

/* Finds a CPU's slot, and adds one for a CPU that has been offline all along. */
int cpus_slot_of(struct cpus *cpus, uint32_t id, size_t *ret);

/*
 * Gives a number that rises with every step of CPU hotplug, or NULL. While it stays the same, a
 * check has nothing to read.
 */
void cpus_follow(struct cpus *cpus, const volatile __u64 *hotplug_steps);

/* Reads sysfs and the sentinels now, and calls changed() if any CPU has a new epoch. */
void cpus_check(struct cpus *cpus);
