/* The stacks report: what each function cost by itself, and with all that it called. */
#include "lib/report/analysis.h"
#include "lib/report/call-tree.h"

struct stacks {
	struct call_tree tree;
};

/* Walking the tree needs the links that lead down, and what lies beneath each node. */
struct subtree {
	uint32_t first_child;
	uint32_t next_sibling;
	uint64_t samples;
	uint64_t events;
};

static void init(void *state)
{
	*(struct stacks *)state = (struct stacks){ .tree = CALL_TREE_EMPTY };
}

static void deinit(void *state)
{
	call_tree_deinit(&((struct stacks *)state)->tree);
}

static int add(void *state, struct analysis *analysis, const struct record *record, uint32_t site)
{
	struct stacks *stacks = state;

	return call_tree_add(&stacks->tree, analysis->maps, analysis->symbols, record, NULL);
}

static int rank(void *state, struct analysis *analysis)
{
	return 0;
}

/* The entry after the last node is the root, and is also what "no node" is written as. */
static struct subtree *link_subtrees(const struct call_tree *tree)
{
	const uint32_t root = (uint32_t)tree->nodes.count;
	struct subtree *subtrees = calloc(root + 1, sizeof(*subtrees));

	for (uint32_t i = 0; subtrees && i <= root; i++)
		subtrees[i].first_child = root;
	for (uint32_t i = root; subtrees && i-- > 0;) {
		const struct call_node *node = call_tree_node(tree, i);
		struct subtree *parent =
			&subtrees[node->parent == CALL_NODE_NONE ? root : node->parent];

		subtrees[i].samples += node->samples;
		subtrees[i].events += node->events;
		subtrees[i].next_sibling = parent->first_child;
		parent->first_child = i;
		parent->samples += subtrees[i].samples;
		parent->events += subtrees[i].events;
	}
	return subtrees;
}

static uint32_t function_of(const struct analysis *analysis, const struct call_node *node)
{
	return symbolizer_location(analysis->symbols, node->site)->function->index;
}

/* A function that is on a stack twice gets that stack once: at its outermost frame. */
static int sum_totals(const struct call_tree *tree, struct analysis *analysis)
{
	const uint32_t root = (uint32_t)tree->nodes.count;
	_cleanup_free_ struct subtree *subtrees = link_subtrees(tree);
	_cleanup_free_ uint32_t *depths =
		calloc(symbolizer_n_symbols(analysis->symbols) + 1, sizeof(*depths));

	if (!subtrees || !depths)
		return -ENOMEM;
	for (uint32_t at = subtrees[root].first_child; at != root;) {
		const uint32_t function = function_of(analysis, call_tree_node(tree, at));

		if (depths[function]++ == 0) {
			struct function_share *row =
				hashmap_ensure(&analysis->functions, function, 0);

			if (!row)
				return -ENOMEM;
			row->total.samples += subtrees[at].samples;
			row->total.events += subtrees[at].events;
		}

		uint32_t next = subtrees[at].first_child;

		while (next == root && at != CALL_NODE_NONE) {
			depths[function_of(analysis, call_tree_node(tree, at))]--;
			next = subtrees[at].next_sibling;
			at = call_tree_node(tree, at)->parent;
		}
		at = next;
	}
	return 0;
}

static double total_events(const void *row)
{
	return (double)((const struct function_share *)row)->total.events;
}

static int write_tables(void *state, struct analysis *analysis, struct buffer *out)
{
	const int r = sum_totals(&((struct stacks *)state)->tree, analysis);

	return r < 0 ? r : analysis_write_functions(analysis, out, "totals", total_events);
}

const struct analysis_kind stacks_analysis = {
	sizeof(struct stacks), init, deinit, add, rank, write_tables,
};
