/*
 * Divides a limited number of slots for cgroups fairly, as the scheduler divides CPU time: at each
 * level of the hierarchy, a subtree is entitled to as many slots as each of its siblings, however
 * large it is. So a tenant that creates many cgroups cannot take a slot that a smaller subtree
 * needs.
 *
 * The members are series. All series of one cgroup share one slot.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct series;

struct fair_share {
	struct share_node *root;
	/*
	 * Among subtrees of equal size, the oldest loses a slot first. Otherwise the newest does.
	 */
	bool oldest_first;
	uint64_t n_nodes_made;
};

/* Embedded in each series. */
struct share_member {
	/* NULL if the series is in no fair share. */
	struct share_node *node;
	TAILQ_ENTRY(series) link;
};

/* sibling is a member that belongs to the same cgroup, or NULL if there is none. */
int fair_share_add(struct fair_share *share, struct series *series, struct series *sibling);

/* Does nothing for a series that is not a member. */
void fair_share_remove(struct fair_share *share, struct series *series);

/*
 * The member to evict, found by descending into the largest subtree at each level, or NULL if there
 * are no members.
 */
struct series *fair_share_pick_victim(const struct fair_share *share);

/*
 * The member that should give its slot to a cgroup at this path, or NULL if that would not make the
 * shares more equal.
 */
struct series *fair_share_victim_for(const struct fair_share *share, const char *path);
