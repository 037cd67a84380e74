/*
 * Draining reads the hook's accounts map, and adds each entry's growth to the meters of its cgroup
 * and of that cgroup's ancestors. To charge time to a meter is to record it as missed.
 *
 * An entry only grows, and a snapshot keeps each as it was last seen, so a drain can be repeated or
 * left out without harm. Nothing is deleted in the kernel until drain_reclaim(), which comes after
 * the state has been saved. So the daemon can be killed at any moment without losing counts.
 */
#pragma once

#include "daemon/count/bpf/meter.h"

/* One entry of the hook's accounts map, as it was when it was last drained. */
struct entry_snapshot {
	/* The same cgroup's snapshot for another CPU. */
	struct entry_snapshot *next;
	struct cgroup_node *node;
	uint32_t cpu;
	uint32_t slot;
	uint64_t words[];
};

struct drain {
	struct backend *backend;
	const struct backend_host *host;
	/* NULL while there is no profile to count. */
	struct bpf_state *state;
	/* Every cgroup, counted or not, since a cgroup's counts are added to all its ancestors. */
	struct cgroup_table table;
	/* By the entry's key. */
	struct id_map snapshots;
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
};

/* Frees the snapshots and the cgroup table, and leaves both ready for use. */
void drain_clear(struct drain *drain);
void drain_clear_snapshots(struct drain *drain);

/* The new snapshot's words are zero. Returns NULL without memory. */
struct entry_snapshot *drain_add_snapshot(struct drain *drain, struct cgroup_node *node,
                                          uint32_t cpu, size_t slot);

/*
 * Neither of these two flushes the hook. If an entry cannot be read, readings are partial until the
 * next flush.
 */
void drain_all(struct drain *drain);
void drain_subtree(struct drain *drain, struct cgroup_node *top);

/* Drains at least the removed cgroups that have not been reported to the host. */
void drain_unreported(struct drain *drain);

/* About how many look-ups are cheaper than one drain of everything. */
size_t drain_look_ups_max(const struct drain *drain);

/* Charges time that went uncounted to every meter. */
void drain_charge_all(struct drain *drain, uint64_t lost_ns, const char *cause);

bool drain_is_map_half_full(const struct drain *drain);

/*
 * Frees the notifications that have been read, and the entries of removed cgroups. If the map is
 * more than half full, it also deletes the entries that have not changed since the last drain.
 */
void drain_reclaim(struct drain *drain);
