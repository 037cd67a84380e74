/*
 * Every cgroup on the host, counted or not: the hook books to the one that runs, and each of its
 * ancestors must get that too. A removed one stays until its entries have been reclaimed.
 */
#pragma once

#include "daemon/host/cgroupfs.h"
#include "lib/base/id-map.h"

#include <sys/queue.h>

/* One entry of the accounts, as it was when it was last drained. */
struct account {
	struct account *next;
	struct node *node;
	uint32_t cpu;
	uint32_t slot;
	uint64_t words[];
};

struct node {
	uint64_t id;
	struct node *parent;
	LIST_HEAD(, shared_meter) meters;
	struct account *accounts;
	LIST_HEAD(, node) children;
	LIST_ENTRY(node) sibling;
	/* CLOCK_MONOTONIC. 0 while the cgroup exists. */
	uint64_t removed_ns;
	TAILQ_ENTRY(node) removed_link;
	uint64_t seen_in_walk;
	/* Its folder cannot be listed, so it may have descendants that are not here. */
	bool opaque;
	char path[];
};

struct census {
	struct node *root;
	struct id_map nodes;
	/* By the key of the entry. */
	struct id_map accounts;
	/* In the order of their removal, so a child comes before its parent. */
	TAILQ_HEAD(, node) removed;
	uint64_t walk;
	size_t n_opaque;
};

void census_init(struct census *census);
/* Leaves it empty, and fit for use. */
void census_deinit(struct census *census);

/* The root has no parent, and its name is its path. NULL without memory. */
struct node *census_add(struct census *census, struct node *parent, const char *name, uint64_t id);
void census_mark_removed(struct census *census, struct node *node, uint64_t now_ns);
void census_set_opaque(struct census *census, struct node *node, bool opaque);

/* For a removed node without children or meters. */
void census_forget(struct census *census, struct node *node);

/* Adds the cgroups that the folders show, and calls found for each. It marks all that it sees. */
int census_walk(struct census *census, const struct cgroupfs *hierarchy,
                void (*found)(void *userdata, struct node *node), void *userdata);

/* The next node of top's subtree, parents first, or NULL. */
struct node *census_next(const struct node *node, const struct node *top);

/* Its words are zero. NULL without memory. */
struct account *census_add_account(struct census *census, struct node *node, uint32_t cpu,
                                   size_t slot, size_t n_words);
/* link is the pointer that leads to the account. */
void census_drop_account(struct census *census, struct account **link);
void census_clear_accounts(struct census *census);
