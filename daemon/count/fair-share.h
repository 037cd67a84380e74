/*
 * Divides a limited number of places for cgroups fairly, as the scheduler divides CPU time: at each
 * level of the hierarchy, a subtree has the same claim as its siblings, whatever lies in it. So
 * however many cgroups a tenant makes, it takes no place that a subtree with fewer needs.
 *
 * A member is a series. Those of one cgroup have one place between them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct series;

struct fair_share {
	struct share_node *root;
	/* Among equals, the oldest gives way. Else the newest does. */
	bool oldest_first;
	uint64_t n_nodes_made;
};

/* A part of each series. */
struct share_member {
	/* NULL if the series is in no fair share. */
	struct share_node *node;
	TAILQ_ENTRY(series) link;
};

/* beside is a member of the same cgroup, or NULL if there is none. */
int fair_share_add(struct fair_share *share, struct series *series, struct series *beside);

/* Does nothing for a series that is no member. */
void fair_share_remove(struct fair_share *share, struct series *series);

/* A member from the fullest subtree at each level, or NULL if there is none. */
struct series *fair_share_greediest(const struct fair_share *share);

/* A member that should give its place to a cgroup at this path, or NULL if that would be no fairer.
 */
struct series *fair_share_victim_for(const struct fair_share *share, const char *path);
