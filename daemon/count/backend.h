/*
 * A way to count. A meter is one profile counting in one cgroup, descendants included.
 *
 * A back end never fails because an event does: it reports that in the event's tally, and tries
 * again where that may help.
 */
#pragma once

#include "cgroup/tree.h"
#include "config/profile.h"
#include "count/budget.h"
#include "count/cpus.h"
#include "count/tally.h"

/* What every back end works with. It outlives them. */
struct backend_host {
	struct event_base *base;
	const char *sysfs;
	const struct hierarchy *hierarchy;
	const struct cpus *cpus;
	struct budget *budget;
};

/* Each is the first member of the back end's own struct. */
struct backend {
	const struct backend_ops *ops;
};

struct meter {
	struct backend *backend;
};

struct backend_ops {
	const char *name;

	/* All meters are gone by then. */
	void (*free)(struct backend *backend);

	/* The meter takes a reference to the profile. The cgroup outlives it. */
	int (*attach)(struct backend *backend, struct profile *profile, const struct cgroup *cgroup,
	              struct meter **ret);

	/* Changes the profile. Each counter that is in both keeps its total. */
	int (*replan)(struct meter *meter, struct profile *profile);

	void (*detach)(struct meter *meter);

	/* Brings these meters up to this moment. They come together, so that work can be shared. */
	void (*refresh)(struct backend *backend, struct meter *const *meters, size_t count);

	/* A tally for each event, as of the last refresh. False if the CPU plays no part. */
	bool (*tally)(const struct meter *meter, size_t cpu_slot, struct tally *ret);

	/* Called when a CPU's epoch has moved, and once a second. */
	void (*maintain)(struct backend *backend);
};

/* One perf event for each cgroup, CPU and event. */
int kernel_backend_new(const struct backend_host *host, struct backend **ret,
                       struct pmud_error *error);
