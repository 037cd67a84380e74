/*
 * A way to count. A meter is one profile counting in one cgroup, descendants included.
 *
 * Each back end follows cgroups by its own means, and tells its host which exist. It never fails
 * because an event does: it reports that in the event's tally, and tries again where that may help.
 */
#pragma once

#include "daemon/count/totals.h"
#include "daemon/host/cgroupfs.h"
#include "daemon/host/cpus.h"
#include "daemon/host/fd-budget.h"
#include "daemon/state/fd-store.h"
#include "lib/config/profile.h"
#include "lib/config/settings.h"

struct backend;

struct cgroup_name {
	const char *path;
	uint64_t id;
	/* CLOCK_REALTIME: when it was made, or seen to be. 0 if it was there before the profile. */
	uint64_t born_ns;
};

/* What every back end works with. It outlives them. */
struct backend_host {
	struct event_base *base;
	const char *sysfs;
	const struct cgroupfs *hierarchy;
	const struct settings *settings;
	struct cpus *cpus;
	struct fd_budget *budget;
	struct fd_store *store;
	/* The processor's counters are lent out. maintain() is called when this changes. */
	bool paused;

	/* Returns enum pattern_match bits, for the profiles that this back end counts. */
	uint32_t (*interest)(void *userdata, const struct backend *backend, const char *path);
	/* The cgroup exists. It may be said many times. */
	void (*present)(void *userdata, struct backend *backend, const struct cgroup_name *cgroup);
	/* The cgroup is removed, or no longer of interest. Its meters are up to date. */
	void (*absent)(void *userdata, struct backend *backend, uint64_t cgroup_id);
	/*
	 * The saved state no longer fits the back end, or holds back its reclaiming: save it now.
	 */
	void (*save)(void *userdata);
	/* Some meter has been charged with time that it missed. */
	void (*missed)(void *userdata);
	/* A device that is read in the background has answered. */
	void (*answered)(void *userdata);
	void *userdata;
};

/* For the status. Each back end adds its own. */
struct backend_health {
	uint64_t cgroups_missed;
	uint64_t overflows;
	/* Context switches that the kernel did not show to BPF. */
	uint64_t hidden_switches;
	/* Bytes. */
	uint64_t kernel_memory;
	uint64_t entries;
	uint64_t entries_max;
};

/* Each is the first member of the back end's own struct. */
struct backend {
	const struct backend_ops *ops;
};

struct meter {
	struct backend *backend;
};

/* Totals for a new meter to go on from, under its own profile. */
struct seed {
	const struct totals *totals;
	/* Time since then in which nothing counted. */
	uint64_t gap_ns;
};

/* One that counts only devices may leave out prepare, survey, sync, maintain and report. */
struct backend_ops {
	/* All meters are gone by then. What systemd's store holds goes on counting. */
	void (*free)(struct backend *backend);

	/* Gets ready for these profiles, and for no others. On failure nothing has changed. */
	int (*prepare)(struct backend *backend, struct profile *const *profiles, size_t count,
	               struct pmud_error *error);

	/* Tells the host of every cgroup of interest. */
	void (*survey)(struct backend *backend);

	/* Tells the host of the cgroups that have come and gone so far. */
	void (*sync)(struct backend *backend);

	/*
	 * The meter takes a reference to the profile, and the path outlives it.
	 */
	int (*attach)(struct backend *backend, struct profile *profile,
	              const struct cgroup_name *cgroup, struct meter **ret);

	/* Puts those totals in the place of what a new meter has counted so far. */
	int (*resume)(struct meter *meter, const struct seed *seed);

	/*
	 * Changes the profile. Each counter that is in both keeps its total, and all are then as of
	 * one moment.
	 */
	int (*replan)(struct meter *meter, struct profile *profile);

	void (*detach)(struct meter *meter);

	/* Brings these meters up to this moment. They come together, so that work can be shared. */
	void (*refresh)(struct backend *backend, struct meter *const *meters, size_t count);

	/*
	 * As of the last refresh, unless it sets ret->read_ns. ret has been reset, with room for
	 * every CPU if per_cpu.
	 */
	void (*totals)(const struct meter *meter, bool per_cpu, struct totals *ret);

	/* Called once a second, and at once when a CPU's epoch or paused has changed. */
	void (*maintain)(struct backend *backend);

	void (*report)(struct backend *backend, struct backend_health *health,
	               struct diagnostics *problems);
};

static inline void backend_free(struct backend *backend)
{
	if (backend)
		backend->ops->free(backend);
}
