#include "daemon/count/fair-share.h"

#include "daemon/count/series.h"
#include "lib/base/prioq.h"

#include <limits.h>
#include <search.h>

enum {
	/* Deeper cgroups count as their ancestor at this depth, which bounds a member's cost. */
	DEPTH_MAX = 16,
	/* A node's rank has its places in the top 21 bits, and its age in the rest. */
	AGE_BITS = sizeof(size_t) * CHAR_BIT - 21,
};

struct share_node {
	size_t queue_index;
	struct share_node *parent;
	/* The children, by their places and by their names. */
	struct prioq children;
	void *by_name;
	/* Those of one cgroup stand side by side. */
	TAILQ_HEAD(share_members, series) members;
	/* Taken by its own members, and by its whole subtree. */
	size_t own_places;
	size_t places;
	size_t age;
	/* One component of a path. Only in a key for a search is it not followed by a NUL. */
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

static struct share_node *fullest_child(const struct share_node *node)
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
	while (node && node->places == 0) {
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

static void set_own_places(struct share_node *node, size_t places)
{
	const size_t old_places = node->own_places;

	node->own_places = places;
	for (; node; node = node->parent) {
		node->places = node->places - old_places + places;
		if (node->parent)
			prioq_update(&node->parent->children, node->queue_index,
			             prioq_descending(node->places << AGE_BITS | node->age));
	}
}

int fair_share_add(struct fair_share *share, struct series *series, struct series *beside)
{
	struct share_node *node = beside ? beside->share.node : NULL;

	if (node) {
		TAILQ_INSERT_AFTER(&node->members, beside, series, share.link);
	} else {
		node = make_nodes(share, series->path);
		if (!node)
			return -ENOMEM;
		TAILQ_INSERT_TAIL(&node->members, series, share.link);
		set_own_places(node, node->own_places + 1);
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
		set_own_places(node, node->own_places - 1);
		prune(share, node);
	}
}

/* A cgroup's totals include its descendants', so it gives way after them. */
static struct series *greediest_in(const struct fair_share *share, const struct share_node *node)
{
	while (fullest_child(node) && fullest_child(node)->places >= node->own_places)
		node = fullest_child(node);
	return share->oldest_first ? TAILQ_FIRST(&node->members)
	                           : TAILQ_LAST(&node->members, share_members);
}

struct series *fair_share_greediest(const struct fair_share *share)
{
	return share->root ? greediest_in(share, share->root) : NULL;
}

struct series *fair_share_victim_for(const struct fair_share *share, const char *path)
{
	struct share_node key = { .name = path };

	for (const struct share_node *node = share->root; node && next_name(&key);) {
		const struct share_node *fullest = fullest_child(node);

		/* With a lead of only one, the two would just change roles. */
		node = find_child(node, &key);
		if (fullest && fullest->places > (node ? node->places : 0) + 1)
			return greediest_in(share, fullest);
	}
	return NULL;
}
