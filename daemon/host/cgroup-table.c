#include "daemon/host/cgroup-table.h"

#include "daemon/host/cgroup-walk.h"
#include "lib/base/cleanup.h"

struct table_scan {
	struct cgroup_table *table;
	void (*added)(void *userdata, struct cgroup_node *node);
	void *userdata;
};

void cgroup_table_init(struct cgroup_table *table, size_t node_size)
{
	*table = (struct cgroup_table){ .node_size = node_size };
	TAILQ_INIT(&table->removed);
}

void cgroup_table_deinit(struct cgroup_table *table)
{
	for (size_t i = 0; i < id_map_count(&table->nodes); i++)
		free(id_map_at(&table->nodes, i));
	id_map_deinit(&table->nodes);
	cgroup_table_init(table, table->node_size);
}

struct cgroup_node *cgroup_table_add(struct cgroup_table *table, struct cgroup_node *parent,
                                     const char *name, uint64_t id)
{
	_cleanup_free_ char *path = parent ? cgroupfs_child_path(parent->path, name) : strdup(name);
	_cleanup_free_ struct cgroup_node *node =
		path ? calloc(1, table->node_size + strlen(path) + 1) : NULL;

	if (!node || id_map_put(&table->nodes, id, node) < 0)
		return NULL;
	node->id = id;
	node->parent = parent;
	node->seen_in_scan = table->scan;
	node->path = memcpy((char *)node + table->node_size, path, strlen(path) + 1);
	if (parent)
		LIST_INSERT_HEAD(&parent->children, node, sibling);
	else
		table->root = node;
	return TAKE(node);
}

void cgroup_table_set_unlistable(struct cgroup_table *table, struct cgroup_node *node,
                                 bool unlistable)
{
	table->n_unlistable -= node->unlistable;
	table->n_unlistable += unlistable;
	node->unlistable = unlistable;
}

/* Follows first children down. It stops at a removed node, whose subtree is marked already. */
static struct cgroup_node *descend(struct cgroup_node *node)
{
	while (node->removed_ns == 0 && !LIST_EMPTY(&node->children))
		node = LIST_FIRST(&node->children);
	return node;
}

struct cgroup_node *cgroup_table_mark_removed(struct cgroup_table *table, struct cgroup_node *top,
                                              uint64_t now_ns)
{
	struct cgroup_node *first = NULL;

	if (!top || !top->parent)
		return NULL;
	for (struct cgroup_node *node = descend(top); top->removed_ns == 0;) {
		if (node->removed_ns == 0) {
			node->removed_ns = now_ns;
			TAILQ_INSERT_TAIL(&table->removed, node, removed_link);
			first = first ? first : node;
		}
		node = LIST_NEXT(node, sibling) ? descend(LIST_NEXT(node, sibling)) : node->parent;
	}
	return first;
}

void cgroup_table_free_node(struct cgroup_table *table, struct cgroup_node *node)
{
	cgroup_table_set_unlistable(table, node, false);
	id_map_remove(&table->nodes, node->id);
	TAILQ_REMOVE(&table->removed, node, removed_link);
	LIST_REMOVE(node, sibling);
	free(node);
}

struct cgroup_node *cgroup_table_next(const struct cgroup_node *node, const struct cgroup_node *top)
{
	if (!LIST_EMPTY(&node->children))
		return LIST_FIRST(&node->children);
	for (; node != top && node->parent; node = node->parent)
		if (LIST_NEXT(node, sibling))
			return LIST_NEXT(node, sibling);
	return NULL;
}

static int on_enter(void *userdata, struct cgroup_walk_entry *entry)
{
	const struct table_scan *scan = userdata;
	struct cgroup_table *table = scan->table;
	struct cgroup_node *parent = entry->parent_data;
	struct cgroup_node *node = parent ? cgroup_table_find(table, entry->id) : table->root;

	if (!node) {
		node = cgroup_table_add(table, parent, parent ? entry->name : entry->path,
		                        entry->id);
		if (!node)
			return -ENOMEM;
		if (parent && scan->added)
			scan->added(scan->userdata, node);
	}
	node->seen_in_scan = table->scan;
	entry->data = node;
	if (node->removed_ns == 0)
		cgroup_table_set_unlistable(table, node, false);
	else
		entry->match = 0;
	return 0;
}

static int on_failure(void *userdata, const struct cgroup_walk_entry *entry, const char *child_name,
                      int code)
{
	if (!cgroup_walk_error_is_permanent(code))
		return code;
	cgroup_table_set_unlistable(((struct table_scan *)userdata)->table, entry->data, true);
	return 0;
}

int cgroup_table_scan(struct cgroup_table *table, const struct cgroupfs *hierarchy,
                      void (*added)(void *userdata, struct cgroup_node *node), void *userdata)
{
	struct table_scan scan = { table, added, userdata };
	const struct cgroup_visitor visitor = { .enter = on_enter,
		                                .failed = on_failure,
		                                .userdata = &scan };

	table->scan++;

	int r = cgroup_walk(hierarchy, &visitor);

	/* The known children of a directory that cannot be listed are taken to be still there. */
	for (struct cgroup_node *node = table->root; r >= 0 && node;
	     node = cgroup_table_next(node, NULL))
		if (node->seen_in_scan != table->scan && node->parent && node->parent->unlistable &&
		    node->parent->seen_in_scan == table->scan)
			r = cgroup_walk_subtree(hierarchy, &visitor, node->path, node->id,
			                        node->parent);
	return r;
}
