/*
 * Each entry of the hook's accounts map as it was when it was last drained, by the entry's slot.
 * The snapshots lie side by side in the entries' order, so a drain reads two arrays from end to
 * end.
 */
#pragma once

#include "daemon/count/bpf/meter.h"

struct entry_snapshot {
	/* NULL if the slot is free, or its entry has no cgroup in the table. */
	struct cgroup_node *node;
	/* CLOCK_MONOTONIC: when the entry was retired (see accounts.h), or 0. */
	uint64_t retired_ns;
	/* One more than the slot of the cgroup's next entry, or of the next discarded one, or 0. */
	uint32_t next;
	uint32_t cpu_slot;
	uint64_t words[];
};

struct snapshots {
	char *items;
	size_t item_size;
	/* How many slots have an item, and for how many there is room. */
	uint32_t count;
	uint32_t capacity;
	/* Slots that have a cgroup or are retired, and those that have a cgroup and are retired. */
	uint32_t n_used;
	uint32_t n_retired;
	/* One more than the slot of the first retired entry that has no cgroup, or 0. */
	uint32_t discarded;
};

static inline struct entry_snapshot *snapshots_at(const struct snapshots *snapshots, uint32_t slot)
{
	return (struct entry_snapshot *)(snapshots->items + slot * snapshots->item_size);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the macro declares slot. */
#define SNAPSHOTS_FOREACH_SLOT(slot, snapshots, node)                                 \
	for (uint32_t slot = shared_cgroup_of(node)->entries - 1; slot != UINT32_MAX; \
	     slot = snapshots_at(snapshots, slot)->next - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Takes every snapshot from its cgroup, and leaves the array empty and ready for use. */
void snapshots_clear(struct snapshots *snapshots);

/* Gives an empty item to every slot of the accounts that has none. The items may move. */
int snapshots_grow(struct snapshots *snapshots, const struct accounts *accounts);

/* Gives an empty snapshot its cgroup. */
void snapshots_add(struct snapshots *snapshots, uint32_t slot, struct cgroup_node *node,
                   size_t cpu_slot);

/* Retires the slot's entry, which need have no cgroup. Returns whether it is retired. */
bool snapshots_retire(struct snapshots *snapshots, const struct accounts *accounts, uint32_t slot,
                      uint64_t now_ns);

/* Retires a removed cgroup's entries, and takes them from it. */
void snapshots_retire_cgroup(struct snapshots *snapshots, const struct accounts *accounts,
                             struct cgroup_node *node, uint64_t now_ns);

/*
 * These free entries that were retired before that time. The first is for those without a cgroup.
 * The second is for the others, unless they have counts to drain, and must follow a checkpoint.
 */
void snapshots_free_discarded(struct snapshots *snapshots, struct accounts *accounts,
                              uint64_t before_ns);
void snapshots_free_retired(struct snapshots *snapshots, struct accounts *accounts,
                            uint64_t before_ns);
