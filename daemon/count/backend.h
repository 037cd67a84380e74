/*
 * The interface between counting and its back ends. A back end is one way to count. A meter is a
 * back end's counters for one profile in one cgroup, descendants included, or on one device.
 *
 * Each back end follows cgroups by its own means, and reports them to its host, which here means
 * struct backend_host and not the machine. An event that fails never makes an operation fail: the
 * back end reports the fault in the event's raw count, and retries where that may help.
 */
#pragma once

#include "daemon/count/refresh-request.h"
#include "daemon/count/totals.h"
#include "daemon/count/wait-totals.h"
#include "daemon/host/cgroupfs.h"
#include "daemon/host/cpus.h"
#include "daemon/state/fd-store.h"
#include "daemon/state/serialize.h"
#include "lib/config/settings.h"
#include "lib/count/event-group.h"

struct plan;

/* An operation that applies to every back end is called on them in this order. */
enum backend_id {
	BACKEND_ID_SHARED,
	BACKEND_ID_KERNEL,
	BACKEND_ID_COMMAND,
	BACKEND_ID_RDMA,
	BACKEND_ID_HERMON,
	BACKEND_ID_COUNT,
};

/* The first member of each back end's own struct. */
struct backend {
	const struct backend_ops *ops;
	const struct backend_host *host;
	LIST_HEAD(, meter) meters;
	size_t n_meters;
	/* Descriptors that it may need besides perf events. struct fd_budget reserves them. */
	uint64_t reserved_fds;
};

/* The first member of each back end's own meter. */
struct meter {
	struct backend *backend;
	LIST_ENTRY(meter) link;
	/* Optional: the memory that totals() mostly reads, so that it can be fetched ahead. */
	const char *sums;
	size_t sums_size;
	/* NULL until the back end has seen a wait. backend.c frees it. */
	struct wait_totals *waits;
};

struct cgroup_identity {
	const char *path;
	uint64_t id;
	/* CLOCK_REALTIME: when it was created, or first seen. 0 if it is older than the profile. */
	uint64_t created_ns;
};

/* What counting provides to the back ends. It outlives them. */
struct backend_host {
	struct event_base *base;
	const char *sysfs;
	const struct cgroupfs *hierarchy;
	const struct settings *settings;
	struct cpus *cpus;
	struct fd_budget *budget;
	struct per_cpu_budget *per_cpu_budget;
	struct fd_store *store;
	/* A client holds the hardware counters. maintain() is called when this changes. */
	bool paused;

	/* Returns bits of enum pattern_match, for the profiles that this back end counts. */
	uint32_t (*match_path)(const struct backend *backend, const char *path);
	/* Reports that the cgroup exists. The back end may report the same one repeatedly. */
	void (*cgroup_found)(struct backend *backend, const struct cgroup_identity *cgroup);
	/*
	 * Reports that the cgroup was removed or no longer matches. Its meters must be up to date.
	 */
	void (*cgroup_removed)(struct backend *backend, uint64_t cgroup_id);
	/* Asks for plan_devices() to be called now, and for meters to be attached and detached. */
	void (*follow_devices)(struct backend *backend);
	/*
	 * Asks for the state to be saved now, because the last checkpoint is out of date, or
	 * because the back end has memory that it can free only after a save.
	 */
	void (*save)(struct backend *backend);
	/*
	 * Reports that some meter has missed time, so its metrics may need a new common start (see
	 * series-reading.h).
	 */
	void (*time_missed)(struct backend *backend);
	/* Reports that an asynchronous read has given meters new values. */
	void (*refreshed)(struct backend *backend);
	struct counting *counting;
};

/* Figures for the status. Each back end adds its own. */
struct backend_health {
	uint64_t cgroups_missed;
	uint64_t overflows;
	/* Context switches at which the kernel did not run the BPF program. */
	uint64_t hidden_switches;
	/* In bytes. */
	uint64_t kernel_memory;
	uint64_t entries;
	uint64_t entries_max;
};

/* Earlier totals of the same profile, from which a new meter continues. */
struct resume_point {
	const struct totals *totals;
	/* The time since then in which nothing counted. */
	uint64_t gap_ns;
};

/* The sizes, attach, detach, refresh and totals are required. The other operations may be NULL. */
struct backend_ops {
	/*
	 * The sizes of the back end's own struct and of its meter. backend.c allocates and zeroes
	 * both.
	 */
	size_t backend_size;
	size_t meter_size;

	/* The constructor. deinit() is called even if it fails. */
	int (*init)(struct backend *backend, struct pmud_error *error);
	/*
	 * Called after all meters have been detached. Events that are in systemd's store go on
	 * counting.
	 */
	void (*deinit)(struct backend *backend);
	/*
	 * Called about once a second, and at once when a CPU has gone offline or online, or
	 * host->paused has changed.
	 */
	void (*maintain)(struct backend *backend);
	void (*report)(struct backend *backend, struct backend_health *health,
	               struct diagnostics *problems);
	/* Warns of what the profile asks for and the back end cannot find. */
	void (*report_profile)(const struct backend *backend, const struct profile *profile,
	                       struct diagnostics *problems);

	/* Meters */

	/*
	 * Starts a new meter, which takes a reference to the profile. The path outlives the meter.
	 * detach() is called even if this fails.
	 */
	int (*attach)(struct meter *meter, struct profile *profile,
	              const struct cgroup_identity *cgroup);
	void (*detach)(struct meter *meter);
	/* Replaces what a new meter has counted so far with earlier totals. */
	int (*resume)(struct meter *meter, const struct resume_point *from);
	/*
	 * Changes the meter's profile. A counter that is in both profiles keeps its total.
	 * Afterwards all the totals are as of the same moment.
	 */
	int (*set_profile)(struct meter *meter, struct profile *profile);
	/* Reads these meters' counters. They are passed together, so that work can be shared. */
	void (*refresh)(struct backend *backend, struct meter *const *meters, size_t count);
	/*
	 * The same for a timer, so it leaves nohz_full CPUs alone. Totals that lack something for
	 * that reason have a fault.
	 */
	void (*refresh_quietly)(struct backend *backend, struct meter *const *meters, size_t count);
	/*
	 * Gives the totals as of the last refresh. If they are of another time, it sets
	 * ret->read_ns. ret has been reset, with room for every CPU if per_cpu is set.
	 */
	void (*totals)(const struct meter *meter, bool per_cpu, struct totals *ret);
	/*
	 * Optional, and quicker. If all the sums are exact, it gives them through
	 * counter_value_of_exact(), and returns true.
	 */
	bool (*exact_sums)(const struct meter *meter, struct counter_value *ret);

	/* For a back end that counts cgroups */

	/* Whether it has room for all these profiles at once. */
	bool (*fits)(struct profile *const *profiles, size_t count);
	/* Gets ready for these profiles, and for no others. On failure nothing has changed. */
	int (*prepare)(struct backend *backend, struct profile *const *profiles, size_t count,
	               struct pmud_error *error);
	/* Reports every matching cgroup to the host. */
	void (*scan)(struct backend *backend);
	/* Reports to the host the cgroups that have been created and removed so far. */
	void (*sync)(struct backend *backend);
	/* Brings the waits of all its meters up to date. */
	void (*refresh_waits)(struct backend *backend);
	/* The map that LOCK_WAIT_TAG() describes, or -1. The back end may replace it at any time.
	 */
	int (*lock_waits_fd)(const struct backend *backend);

	/* For a back end whose devices come and go */

	/* Whether the profile would count that device if it existed or, with NULL, any device. */
	bool (*selects_device)(const struct profile *profile, const char *device);
	/*
	 * Looks for the back end's devices. If they have changed, or if force is set, it replaces
	 * their entries in the plan. Returns whether it has done so.
	 */
	bool (*plan_devices)(struct backend *backend, struct plan *plan, bool force);
	/*
	 * For devices that are slow to read, where refresh() only collects what has arrived. Starts
	 * to read the selected ones, and queues the request. Returns false if none is selected.
	 */
	bool (*refresh_async)(struct backend *backend, struct refresh_request *request);

	/* For the back end that goes on counting while the daemon restarts */

	/* Writes what adopt() needs besides the meters' totals of the same moment. */
	void (*save)(const struct backend *backend, struct buffer *out);
	/*
	 * Called once the output of save() is in a checkpoint, so the back end may free what it has
	 * kept for a restart.
	 */
	void (*commit)(struct backend *backend);
	/* Whether it has something new to save, or something to free at the next commit(). */
	bool (*needs_save)(const struct backend *backend);
	/* Whether all its values are unscaled sums, which a restarted daemon would get again. */
	bool (*is_exact)(const struct backend *backend);
	/*
	 * Takes over the events and BPF programs that have kept counting since the save at saved_ns
	 * (CLOCK_MONOTONIC). It reports its cgroups, so that the host resumes their meters, and
	 * then adds to the meters what was counted since the save.
	 */
	int (*adopt)(struct backend *backend, struct deserializer *in, uint64_t saved_ns,
	             struct pmud_error *error);
};

/* The caller owns *ret even if this fails. */
int backend_new(const struct backend_ops *ops, const struct backend_host *host,
                struct backend **ret, struct pmud_error *error);
void backend_free(struct backend *backend);

int backend_attach_meter(struct backend *backend, struct profile *profile,
                         const struct cgroup_identity *cgroup, struct meter **ret);
/* Frees the meter, which may be NULL. */
void backend_detach_meter(struct meter *meter);
