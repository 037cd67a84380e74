#include "daemon/count/bpf/cgroup-table.h"

#include "daemon/count/bpf/hook.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

void census_init(struct census *census)
{
	*census = (struct census){};
	TAILQ_INIT(&census->removed);
}

void census_drop_account(struct census *census, struct account **link)
{
	struct account *account = *link;

	*link = account->next;
	id_map_remove(&census->accounts, hook_key(account->node->id, account->cpu));
	free(account);
}

static void free_accounts(struct census *census, struct node *node)
{
	while (node->accounts)
		census_drop_account(census, &node->accounts);
}

void census_clear_accounts(struct census *census)
{
	for (struct node *node = census->root; node; node = census_next(node, NULL))
		free_accounts(census, node);
}

void census_deinit(struct census *census)
{
	census_clear_accounts(census);
	for (size_t i = 0; i < id_map_count(&census->nodes); i++)
		free(id_map_at(&census->nodes, i));
	id_map_deinit(&census->nodes);
	id_map_deinit(&census->accounts);
	census_init(census);
}

struct node *census_add(struct census *census, struct node *parent, const char *name, uint64_t id)
{
	_cleanup_free_ char *path = parent ? cgroupfs_child_path(parent->path, name) : strdup(name);
	_cleanup_free_ struct node *node =
		path ? calloc(1, sizeof(*node) + strlen(path) + 1) : NULL;

	if (!node || id_map_put(&census->nodes, id, node) < 0)
		return NULL;
	node->id = id;
	node->parent = parent;
	node->seen_in_walk = census->walk;
	memcpy(node->path, path, strlen(path) + 1);
	if (parent)
		LIST_INSERT_HEAD(&parent->children, node, sibling);
	else
		census->root = node;
	return TAKE(node);
}

void census_set_opaque(struct census *census, struct node *node, bool opaque)
{
	census->n_opaque -= node->opaque;
	census->n_opaque += opaque;
	node->opaque = opaque;
}

void census_mark_removed(struct census *census, struct node *node, uint64_t now_ns)
{
	node->removed_ns = now_ns;
	TAILQ_INSERT_TAIL(&census->removed, node, removed_link);
}

void census_forget(struct census *census, struct node *node)
{
	census_set_opaque(census, node, false);
	free_accounts(census, node);
	id_map_remove(&census->nodes, node->id);
	TAILQ_REMOVE(&census->removed, node, removed_link);
	LIST_REMOVE(node, sibling);
	free(node);
}

struct node *census_next(const struct node *node, const struct node *top)
{
	if (!LIST_EMPTY(&node->children))
		return LIST_FIRST(&node->children);
	for (; node != top && node->parent; node = node->parent)
		if (LIST_NEXT(node, sibling))
			return LIST_NEXT(node, sibling);
	return NULL;
}

static int walk_children(struct census *census, const struct cgroupfs *hierarchy, struct node *node,
                         void (*found)(void *userdata, struct node *node), void *userdata)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	int r = cgroupfs_list(hierarchy, node->path, node->id, &names);

	for (size_t i = 0; (r >= 0 || r == -ENOENT) && i < names.count; i++) {
		_cleanup_free_ char *path = cgroupfs_child_path(node->path, names.items[i]);
		uint64_t id = 0;

		r = path ? cgroupfs_get_id(hierarchy, path, &id) : -ENOMEM;
		if (r < 0)
			continue;

		struct node *child = id_map_get(&census->nodes, id);

		if (child) {
			child->seen_in_walk = census->walk;
			continue;
		}
		child = census_add(census, node, names.items[i], id);
		if (!child)
			return -ENOMEM;
		if (found)
			found(userdata, child);
	}
	/* A tenant can cause the last two, and looking again would not help. */
	if (r < 0 && r != -ENOENT && r != -EACCES && r != -ENAMETOOLONG)
		return r;
	census_set_opaque(census, node, r < 0 && r != -ENOENT);
	return 0;
}

int census_walk(struct census *census, const struct cgroupfs *hierarchy,
                void (*found)(void *userdata, struct node *node), void *userdata)
{
	uint64_t root_id = 0;
	int r = cgroupfs_get_id(hierarchy, hierarchy->root, &root_id);

	if (r < 0)
		return r;
	if (!census->root && !census_add(census, NULL, hierarchy->root, root_id))
		return -ENOMEM;
	census->root->seen_in_walk = ++census->walk;

	for (struct node *node = census->root; r >= 0 && node; node = census_next(node, NULL)) {
		/* Nothing says that what lies in a folder which cannot be listed has gone. */
		if (node->parent && node->parent->opaque &&
		    node->parent->seen_in_walk == census->walk)
			node->seen_in_walk = census->walk;
		if (node->seen_in_walk == census->walk && node->removed_ns == 0)
			r = walk_children(census, hierarchy, node, found, userdata);
	}
	return r;
}

struct account *census_add_account(struct census *census, struct node *node, uint32_t cpu,
                                   size_t slot, size_t n_words)
{
	_cleanup_free_ struct account *account =
		calloc(1, sizeof(*account) + n_words * sizeof(uint64_t));

	if (!account || id_map_put(&census->accounts, hook_key(node->id, cpu), account) < 0)
		return NULL;
	account->next = node->accounts;
	account->node = node;
	account->cpu = cpu;
	account->slot = (uint32_t)slot;
	node->accounts = account;
	return TAKE(account);
}
