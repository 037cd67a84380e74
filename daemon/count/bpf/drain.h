/*
 * Draining reads the hook's accounts map, and adds each entry's growth to the meters of its cgroup
 * and of that cgroup's ancestors. To charge time to a meter is to record it as missed.
 *
 * An entry only grows, and a snapshot keeps each as it was last seen, so a drain can be repeated or
 * left out without harm. No count is deleted in the kernel until drain_reclaim(), which comes after
 * the state has been saved. So the daemon can be killed at any moment without losing counts.
 */
#pragma once

#include "daemon/count/bpf/snapshots.h"

/*
 * How long a program may still be adding to an entry that it has found. A removed cgroup's entries
 * are kept this long too, since its last task may still be switching out.
 */
#define DRAIN_GRACE_NS (100 * NS_PER_MS)

struct drain {
	struct backend *backend;
	const struct backend_host *host;
	/* NULL while there is no profile to count. */
	struct bpf_state *state;
	/* Every cgroup, counted or not, since a cgroup's counts are added to all its ancestors. */
	struct cgroup_table table;
	struct snapshots snapshots;
	/* The entries that the hook has made, up to this many, have been looked at. */
	uint64_t entries_seen;
	/* Some of those had no cgroup in the table, and must be looked at again. */
	bool has_orphans;
	/* The slot at which the last retiring of entries ended. */
	uint32_t next_to_retire;
	/* The part of the hook's losses that has already been charged to meters. */
	struct hook_losses charged;
	/* CLOCK_REALTIME: when all entries were last drained, and where a new total begins. */
	uint64_t drained_ns;
	/* Some entry could not be drained since then. */
	bool behind;
	/* Notifications were lost, and the directories have yet to be scanned instead. */
	bool needs_rescan;
	/* Some cgroups may never have got into the table, and their time has yet to be charged. */
	bool missed_cgroups;
	/* The first node in the table's removed list that has not been reported to the host. */
	struct cgroup_node *unreported;
	/* The host is taking final totals, which have just been drained and need no refresh. */
	bool ending;
	/* Some event may have waited for a counter, so that not every value is a plain sum. */
	bool multiplexed;
	/* A cgroup has come or gone since the state was last saved. */
	bool changed;
	uint64_t overflows;
	/* The number of the last flush (see flush.h), and whether it left out a CPU that needed it.
	 */
	uint64_t n_flushes;
	bool has_unflushed;
};

/* Frees the snapshots and the cgroup table, and leaves both ready for use. */
void drain_clear(struct drain *drain);
void drain_clear_snapshots(struct drain *drain);

/*
 * Neither of these two flushes the hook. If an entry cannot be read, readings are partial until the
 * next flush.
 */
void drain_all(struct drain *drain);
void drain_subtrees(struct drain *drain, struct meter *const *meters, size_t count);

/* Drains at least the removed cgroups that have not been reported to the host. */
void drain_unreported(struct drain *drain);

/* About how many cgroups are cheaper to drain one by one than by a drain of everything. */
size_t drain_cgroups_max(const struct drain *drain);

/* Gives the root cgroup's clocks the time up to now_ns of the CPUs that a flush has found idle. */
void drain_idle_time(struct drain *drain, uint64_t now_ns);

/* Charges time that went uncounted to every meter. */
void drain_charge_all(struct drain *drain, uint64_t lost_ns, const char *cause);

/*
 * Frees the entries that hold no counts of a known cgroup. If the map is more than half full, it
 * retires all the others, and returns true: they can be freed after DRAIN_GRACE_NS and a drain.
 */
bool drain_make_room(struct drain *drain);

/* Frees the notifications that have been read, removed cgroups, and the retired entries. */
void drain_reclaim(struct drain *drain);
