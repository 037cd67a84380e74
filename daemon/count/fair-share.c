#include "daemon/count/fair-share.h"

#include "daemon/count/series.h"
#include "lib/base/prioq.h"

#include <limits.h>
#include <search.h>

enum {
	/* Deeper cgroups count as their ancestor at this depth, which bounds a member's cost. */
	DEPTH_MAX = 16,
	/*
	 * A node's key in its parent's queue has its number of slots in the top 21 bits, and its
	 * age below.
	 */
	AGE_BITS = sizeof(size_t) * CHAR_BIT - 21,
};

struct share_node {
	size_t queue_index;
	struct share_node *parent;
	/* The children, largest first, and a tsearch() tree of them by name. */
	struct prioq children;
	void *by_name;
	/* The series of one cgroup are adjacent. */
	TAILQ_HEAD(share_members, series) members;
	/* The slots that its own members take, and that its whole subtree takes. */
	size_t own_slots;
	size_t slots;
	size_t age;
	/* One component of a path. It ends with a NUL, except in a key for a search. */
	const char *name;
	size_t name_length;
};

static int compare_names(const void *left, const void *right)
{
	const struct share_node *a = left;
	const struct share_node *b = right;

	if (a->name_length != b->name_length)
		return a->name_length < b->name_length ? -1 : 1;
	return memcmp(a->name, b->name, a->name_length);
}

/* Moves the key on to the path's next component. False at the end. */
static bool next_name(struct share_node *key)
{
	key->name += key->name_length;
	key->name += strspn(key->name, "/");
	key->name_length = strcspn(key->name, "/");
	return key->name_length > 0;
}

static struct share_node *find_child(const struct share_node *node, const struct share_node *key)
{
	struct share_node **found = tfind(key, &node->by_name, compare_names);

	return found ? *found : NULL;
}

static struct share_node *largest_child(const struct share_node *node)
{
	return prioq_peek(&node->children);
}

static struct share_node *node_new(struct fair_share *share, struct share_node *parent,
                                   const struct share_node *key)
{
	_cleanup_free_ struct share_node *node = calloc(1, sizeof(*node) + key->name_length + 1);

	if (!node)
		return NULL;
	share->n_nodes_made++;
	node->parent = parent;
	node->age = (size_t)(share->oldest_first ? ~share->n_nodes_made : share->n_nodes_made) %
	            ((size_t)1 << AGE_BITS);
	node->name = memcpy(node + 1, key->name, key->name_length);
	node->name_length = key->name_length;
	TAILQ_INIT(&node->members);
	if (!parent)
		return TAKE(node);

	if (!tsearch(node, &parent->by_name, compare_names))
		return NULL;
	if (prioq_put(&parent->children, prioq_descending(0), node, &node->queue_index) < 0) {
		tdelete(node, &parent->by_name, compare_names);
		return NULL;
	}
	return TAKE(node);
}

/* Frees the node and its ancestors, as far as they are empty. */
static void prune(struct fair_share *share, struct share_node *node)
{
	while (node && node->slots == 0) {
		struct share_node *parent = node->parent;

		if (parent) {
			prioq_remove(&parent->children, node->queue_index);
			tdelete(node, &parent->by_name, compare_names);
		} else {
			share->root = NULL;
		}
		prioq_deinit(&node->children);
		free(node);
		node = parent;
	}
}

static struct share_node *make_nodes(struct fair_share *share, const char *path)
{
	struct share_node key = { .name = path };

	if (!share->root)
		share->root = node_new(share, NULL, &key);

	struct share_node *node = share->root;

	for (size_t depth = 0; node && depth < DEPTH_MAX && next_name(&key); depth++) {
		struct share_node *child = find_child(node, &key);

		if (!child)
			child = node_new(share, node, &key);
		if (!child)
			prune(share, node);
		node = child;
	}
	return node;
}

static void set_own_slots(struct share_node *node, size_t slots)
{
	const size_t old_slots = node->own_slots;

	node->own_slots = slots;
	for (; node; node = node->parent) {
		node->slots = node->slots - old_slots + slots;
		if (node->parent)
			prioq_update(&node->parent->children, node->queue_index,
			             prioq_descending(node->slots << AGE_BITS | node->age));
	}
}

int fair_share_add(struct fair_share *share, struct series *series, struct series *sibling)
{
	struct share_node *node = sibling ? sibling->share.node : NULL;

	if (node) {
		TAILQ_INSERT_AFTER(&node->members, sibling, series, share.link);
	} else {
		node = make_nodes(share, series->path);
		if (!node)
			return -ENOMEM;
		TAILQ_INSERT_TAIL(&node->members, series, share.link);
		set_own_slots(node, node->own_slots + 1);
	}
	series->share.node = node;
	return 0;
}

void fair_share_remove(struct fair_share *share, struct series *series)
{
	struct share_node *node = TAKE(series->share.node);

	if (!node)
		return;

	const bool is_last =
		!series_same_cgroup(series, TAILQ_NEXT(series, share.link)) &&
		!series_same_cgroup(series, TAILQ_PREV(series, share_members, share.link));

	TAILQ_REMOVE(&node->members, series, share.link);
	if (is_last) {
		set_own_slots(node, node->own_slots - 1);
		prune(share, node);
	}
}

/* A cgroup's totals include its descendants', so it loses its slot after them. */
static struct series *victim_in(const struct fair_share *share, const struct share_node *node)
{
	while (largest_child(node) && largest_child(node)->slots >= node->own_slots)
		node = largest_child(node);
	return share->oldest_first ? TAILQ_FIRST(&node->members)
	                           : TAILQ_LAST(&node->members, share_members);
}

struct series *fair_share_pick_victim(const struct fair_share *share)
{
	return share->root ? victim_in(share, share->root) : NULL;
}

struct series *fair_share_victim_for(const struct fair_share *share, const char *path)
{
	struct share_node key = { .name = path };

	for (const struct share_node *node = share->root; node && next_name(&key);) {
		const struct share_node *largest = largest_child(node);

		/* If the largest were ahead by only one slot, the two would just swap roles. */
		node = find_child(node, &key);
		if (largest && largest->slots > (node ? node->slots : 0) + 1)
			return victim_in(share, largest);
	}
	return NULL;
}
