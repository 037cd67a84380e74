#include "lib/report/symbol-tree.h"

#include "lib/base/array.h"
#include "lib/report/analysis.h"

enum {
	/* A node with less than one part in this many of the events is folded: 0.5%, as in perf. */
	SHOWN_PARTS = 200,
	SHOWN_NODES_MAX = 1000,
	/* The most functions in a cycle of calls that is recognized as recursion. */
	CYCLE_LENGTH_MAX = 16,
	/* How many callers above a sampled function are shown. */
	CALLER_DEPTH_MAX = 8,
	/* The index of the node above the outermost functions. In a link it means "no node". */
	ROOT = 0
};

/* The key is the index of the parent, which is lower than the node's own, and of the symbol. */
struct symbol_node {
	struct hash_key key;
	/* The samples whose path passes through this node, and those whose path ends here. */
	struct hist_stat total;
	struct hist_stat self;
	/* The children that are not shown. */
	struct hist_stat folded;
	uint32_t n_folded;
	/* The children that are shown, largest first. */
	uint32_t first_child;
	uint32_t last_child;
	uint32_t next_sibling;
	/* 1 for a child of the root. */
	uint32_t depth;
	bool is_shown;
	bool is_recursive;
};

static struct symbol_node *node_at(const struct hashmap *tree, uint64_t index)
{
	return hashmap_at(tree, index);
}

static struct symbol_node *parent_of(const struct hashmap *tree, const struct symbol_node *node)
{
	return node_at(tree, node->key.a);
}

static int add_root(struct hashmap *tree)
{
	struct symbol_node *root = hashmap_ensure(tree, ROOT, UINT64_MAX);

	if (!root)
		return -ENOMEM;
	root->is_shown = true;
	return 0;
}

/* Finds or adds the child. NULL without memory. */
static struct symbol_node *ensure_child(struct hashmap *tree, uint32_t parent, uint64_t symbol)
{
	struct symbol_node *child = hashmap_ensure(tree, parent, symbol);

	if (child)
		child->depth = node_at(tree, parent)->depth + 1;
	return child;
}

/*
 * If a call of the symbol makes the path end in the same functions twice, as in "main a b a b",
 * returns how many functions are repeated. Otherwise 0.
 */
static size_t repeated_length(const struct hashmap *tree, uint32_t caller, uint64_t symbol)
{
	uint64_t path[2 * CYCLE_LENGTH_MAX];
	size_t depth = 0;

	path[depth++] = symbol;
	for (const struct symbol_node *node = node_at(tree, caller);
	     node->depth > 0 && depth < ARRAY_SIZE(path); node = parent_of(tree, node))
		path[depth++] = node->key.b;
	for (size_t length = 1; 2 * length <= depth; length++)
		if (path[length] == symbol &&
		    memcmp(path, path + length, length * sizeof(*path)) == 0)
			return length;
	return 0;
}

/* The node that a call leads to. A cycle's second round leads back to the end of its first. */
static struct symbol_node *follow_call(struct hashmap *tree, uint32_t caller, uint64_t symbol)
{
	struct symbol_node *node = hashmap_get(tree, caller, symbol);

	if (node)
		return node;

	const size_t length = repeated_length(tree, caller, symbol);

	if (length == 0)
		return ensure_child(tree, caller, symbol);
	node = node_at(tree, caller);
	for (size_t i = 1; i < length; i++)
		node = parent_of(tree, node);

	struct symbol_node *member = node;

	for (size_t i = 0; i < length; i++, member = parent_of(tree, member))
		member->is_recursive = true;
	return node;
}

static int build_callees(struct hashmap *tree, const struct call_tree *calls,
                         const struct symbolizer *symbolizer)
{
	/* For each call_node, the index of the node that it is merged into. */
	_cleanup_free_ uint32_t *merged = calloc(calls->nodes.count + 1, sizeof(*merged));

	if (!merged || add_root(tree) < 0)
		return -ENOMEM;
	for (uint32_t i = 0; i < calls->nodes.count; i++) {
		const struct call_node *call = call_tree_node(calls, i);
		const struct location *location = symbolizer_location(symbolizer, call->location);

		merged[i] = call->parent == CALL_NODE_NONE ? ROOT : merged[call->parent];
		for (uint32_t frame = 0; frame < location_n_frames(location); frame++) {
			const struct symbol_node *node = follow_call(
				tree, merged[i], location_frame_symbol(location, frame)->index);

			if (!node)
				return -ENOMEM;
			merged[i] = hashmap_index(tree, node);
		}
		node_at(tree, merged[i])->self.samples += call->samples;
		node_at(tree, merged[i])->self.events += call->events;
	}
	for (size_t i = tree->count - 1; i > ROOT; i--) {
		struct symbol_node *node = node_at(tree, i);

		hist_stat_merge(&node->total, &node->self);
		hist_stat_merge(&parent_of(tree, node)->total, &node->total);
	}
	return 0;
}

/* Adds each path of the tree of callees backwards, with one more caller than can be shown. */
static int build_callers(struct hashmap *tree, const struct hashmap *callees)
{
	if (add_root(tree) < 0)
		return -ENOMEM;
	node_at(tree, ROOT)->total = node_at(callees, ROOT)->total;
	for (size_t i = ROOT + 1; i < callees->count; i++) {
		const struct symbol_node *sampled = node_at(callees, i);
		uint32_t index = ROOT;

		if (sampled->self.samples == 0)
			continue;
		for (const struct symbol_node *frame = sampled;
		     frame->depth > 0 && sampled->depth - frame->depth <= CALLER_DEPTH_MAX + 1;
		     frame = parent_of(callees, frame)) {
			struct symbol_node *node = ensure_child(tree, index, frame->key.b);

			if (!node)
				return -ENOMEM;
			hist_stat_merge(&node->total, &sampled->self);
			node->is_recursive |= frame->is_recursive;
			index = hashmap_index(tree, node);
		}
	}
	return 0;
}

static double node_events(const void *row)
{
	const struct symbol_node *node = row;

	return node->depth > 0 ? (double)node->total.events : -1;
}

static void show_child(struct hashmap *tree, struct symbol_node *parent, uint32_t child)
{
	if (parent->first_child == ROOT)
		parent->first_child = child;
	else
		node_at(tree, parent->last_child)->next_sibling = child;
	parent->last_child = child;
	node_at(tree, child)->is_shown = true;
}

/*
 * Shows the largest nodes, and folds the others into their parents. A parent is ranked before its
 * children: it has at least their events, and a lower index.
 */
static int choose_shown(struct hashmap *tree, size_t paths_max, uint32_t depth_max)
{
	_cleanup_(ranking_deinit) struct ranking ranking = {};
	const double events_min = (double)node_at(tree, ROOT)->total.events / SHOWN_PARTS;
	size_t n_paths = 1;
	size_t n_shown = 0;

	if (ranking_init(&ranking, tree, node_events, tree->count) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < ranking.count; i++) {
		const uint32_t index = ranking.top[i].index;
		const struct symbol_node *node = node_at(tree, index);
		struct symbol_node *parent = parent_of(tree, node);
		/* A first child only makes its parent's path longer. */
		const size_t new_paths = parent->first_child == ROOT ? 0 : 1;

		if (parent->is_shown && node_events(node) >= events_min &&
		    node->depth <= depth_max && n_paths + new_paths <= paths_max &&
		    n_shown < SHOWN_NODES_MAX) {
			show_child(tree, parent, index);
			n_paths += new_paths;
			n_shown++;
		} else {
			hist_stat_merge(&parent->folded, &node->total);
			parent->n_folded++;
		}
	}
	return 0;
}

/* The next node that is shown, depth first. The root follows the last. */
static const struct symbol_node *next_shown(const struct hashmap *tree,
                                            const struct symbol_node *node)
{
	if (node->first_child != ROOT)
		return node_at(tree, node->first_child);
	while (node->depth > 0 && node->next_sibling == ROOT)
		node = parent_of(tree, node);
	return node_at(tree, node->next_sibling);
}

static void write_folded(const struct symbol_node *node, struct buffer *out)
{
	if (node->n_folded == 0)
		return;
	json_begin_object(out, "folded");
	json_write_count(out, "functions", node->n_folded);
	hist_stat_write(&node->folded, out);
	json_end_object(out);
}

static void write_tree(const struct hashmap *tree, const struct symbolizer *symbolizer,
                       const char *key, bool with_self, struct buffer *out)
{
	const struct symbol_node *root = node_at(tree, ROOT);

	json_begin_object(out, key);
	json_begin_array(out, "nodes");
	for (const struct symbol_node *node = next_shown(tree, root); node != root;
	     node = next_shown(tree, node)) {
		const struct symbol *symbol = symbolizer_symbol(symbolizer, (uint32_t)node->key.b);

		json_begin_object(out, NULL);
		json_write_count(out, "depth", node->depth - 1);
		analysis_write_symbol(symbol, out);
		if (with_self)
			hist_stat_write(&node->self, out);
		hist_stat_write_total(&node->total, out);
		/* Two frames without a name or a start need not be in the same function. */
		if (node->is_recursive && (symbol->name || symbol->start != 0))
			json_write_bool(out, "recursive", true);
		write_folded(node, out);
		json_end_object(out);
	}
	json_end_array(out);
	write_folded(root, out);
	json_end_object(out);
}

int symbol_tree_write(const struct call_tree *calls, const struct symbolizer *symbolizer,
                      size_t paths_max, struct buffer *out)
{
	_cleanup_(hashmap_deinit) struct hashmap callees = HASHMAP_OF(struct symbol_node);
	_cleanup_(hashmap_deinit) struct hashmap callers = HASHMAP_OF(struct symbol_node);

	if (build_callees(&callees, calls, symbolizer) < 0 ||
	    build_callers(&callers, &callees) < 0 ||
	    choose_shown(&callees, paths_max, UINT32_MAX) < 0 ||
	    choose_shown(&callers, paths_max, 1 + CALLER_DEPTH_MAX) < 0)
		return -ENOMEM;
	write_tree(&callees, symbolizer, "tree", true, out);
	write_tree(&callers, symbolizer, "callers", false, out);
	return 0;
}
