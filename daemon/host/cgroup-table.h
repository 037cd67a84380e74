/*
 * Every cgroup on the host, as a tree and by ID. The table's owner keeps it current, from
 * notifications or by scans. A removed cgroup stays in it until the owner frees the node.
 */
#pragma once

#include "daemon/host/cgroupfs.h"
#include "lib/base/id-map.h"

#include <sys/queue.h>

/* The first member of the owner's own struct for a cgroup. */
struct cgroup_node {
	LIST_HEAD(, cgroup_node) children;
	LIST_ENTRY(cgroup_node) sibling;
	const char *path;
	/* CLOCK_MONOTONIC. 0 while the cgroup exists. */
	uint64_t removed_ns;
	TAILQ_ENTRY(cgroup_node) removed_link;
	/*
	 * Equal to cgroup_table.scan, the number of the last scan, unless that scan did not find
	 * the cgroup.
	 */
	uint64_t seen_in_scan;
	/* Its directory cannot be listed, so it may have descendants that are not in the table. */
	bool unlistable;
	/* These come last, beside the owner's members, so that walking up touches little memory. */
	uint64_t id;
	struct cgroup_node *parent;
};

struct cgroup_table {
	/* The size of the owner's struct for a cgroup. The table allocates and zeroes it. */
	size_t node_size;
	struct cgroup_node *root;
	struct id_map nodes;
	/* In the order of their removal, so a child comes before its parent. */
	TAILQ_HEAD(, cgroup_node) removed;
	uint64_t scan;
	size_t n_unlistable;
};

void cgroup_table_init(struct cgroup_table *table, size_t node_size);
/* Leaves the table empty, and ready for use. */
void cgroup_table_deinit(struct cgroup_table *table);

/* The root has no parent, and its name is its path. Returns NULL without memory. */
struct cgroup_node *cgroup_table_add(struct cgroup_table *table, struct cgroup_node *parent,
                                     const char *name, uint64_t id);
void cgroup_table_set_unlistable(struct cgroup_table *table, struct cgroup_node *node,
                                 bool unlistable);

/*
 * Marks a subtree as removed, children first, and returns the first node that it has marked. That
 * is NULL if top is NULL, the root, or marked already.
 */
struct cgroup_node *cgroup_table_mark_removed(struct cgroup_table *table, struct cgroup_node *top,
                                              uint64_t now_ns);

/* The node must be marked as removed, and have no children. */
void cgroup_table_free_node(struct cgroup_table *table, struct cgroup_node *node);

/* Adds the cgroups that are missing, and calls added, which may be NULL, for each but the root. */
int cgroup_table_scan(struct cgroup_table *table, const struct cgroupfs *hierarchy,
                      void (*added)(void *userdata, struct cgroup_node *node), void *userdata);

/* The next node in top's subtree, parents first, or NULL. top is NULL for the whole table. */
struct cgroup_node *cgroup_table_next(const struct cgroup_node *node,
                                      const struct cgroup_node *top);

/* NOLINTBEGIN(bugprone-macro-parentheses): the macro declares node. */
#define CGROUP_TABLE_FOREACH(node, table) \
	for (struct cgroup_node *node = (table)->root; node; node = cgroup_table_next(node, NULL))
/* NOLINTEND(bugprone-macro-parentheses) */

static inline struct cgroup_node *cgroup_table_find(const struct cgroup_table *table, uint64_t id)
{
	return id_map_get(&table->nodes, id);
}
