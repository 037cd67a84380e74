#include "lib/report/stacks-analysis.h"

#include "lib/report/symbol-tree.h"

/* For each call_node: the links to its children, and the sums over the node and its descendants. */
struct call_subtree {
	uint32_t first_child;
	uint32_t next_sibling;
	uint64_t samples;
	uint64_t events;
};

/*
 * Prefers, in this order, an event of running tasks, one with callchains, one without data
 * addresses or sources, and one without a branch stack.
 */
static int stacks_score_evsel(const struct evsel *evsel)
{
	return 8 * !evsel_is_offcpu(evsel) + 4 * evsel_has_callchain(evsel) +
	       2 * !evsel_has_memory_info(evsel) + !evsel_has_branch_stack(evsel);
}

static void stacks_init(void *state)
{
	*(struct stacks_report *)state = (struct stacks_report){
		.calls = CALL_TREE_EMPTY,
		.owned_chains = HASHMAP_OF(struct hist_entry),
	};
}

static void stacks_deinit(void *state)
{
	struct stacks_report *stacks = state;

	call_tree_deinit(&stacks->calls);
	hashmap_deinit(&stacks->owned_chains);
	ranking_deinit(&stacks->top_instructions);
}

static int stacks_add(void *state, struct analysis *analysis, const struct record *record,
                      uint32_t location)
{
	struct stacks_report *stacks = state;
	uint32_t leaf = 0;
	const int r = call_tree_add_at(&stacks->calls, analysis->maps, analysis->symbolizer, record,
	                               location, &leaf);

	stacks->last_leaf = leaf;
	if (r < 0 || !analysis->owners)
		return r;

	struct hist_entry *chain = hashmap_ensure(&stacks->owned_chains, leaf, analysis->owner);

	if (!chain)
		return -ENOMEM;
	hist_stat_add(&chain->stat, &record->sample, 0);
	return analysis_add_to_owner(analysis, 0, location, &record->sample, 0);
}

static int stacks_rank(void *state, struct analysis *analysis)
{
	struct stacks_report *stacks = state;
	struct ranking *top = &stacks->top_instructions;

	if (analysis->with_instructions &&
	    ranking_init(top, &analysis->locations, hist_entry_events, analysis->limits.others) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < top->count; i++) {
		const struct location_hist_entry *row = ranking_at(top, i);

		analysis_want_srcline(analysis, i, row->location);
	}
	call_tree_want_inlines(&stacks->calls, analysis->symbolizer);
	return sample_warnings_note_stacks(&analysis->warnings, analysis->source);
}

/* The entry after the last node is the root. Its index also stands for "no node" in the links. */
static struct call_subtree *link_subtrees(const struct call_tree *tree)
{
	const uint32_t root = (uint32_t)tree->nodes.count;
	struct call_subtree *subtrees = calloc(root + 1, sizeof(*subtrees));

	for (uint32_t i = 0; subtrees && i <= root; i++)
		subtrees[i].first_child = root;
	for (uint32_t i = root; subtrees && i-- > 0;) {
		const struct call_node *node = call_tree_node(tree, i);
		struct call_subtree *parent =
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

static const struct location *location_of(const struct analysis *analysis,
                                          const struct call_tree *tree, uint32_t node)
{
	return symbolizer_location(analysis->symbolizer, call_tree_node(tree, node)->location);
}

/* depths has, for each symbol, how many of its frames are on the path to the node. */
static int enter_frames(struct analysis *analysis, const struct location *location,
                        const struct call_subtree *subtree, uint32_t *depths)
{
	for (uint32_t frame = 0; frame < location_n_frames(location); frame++) {
		const uint32_t symbol = location_frame_symbol(location, frame)->index;

		if (depths[symbol]++ > 0)
			continue;

		struct symbol_hist_entry *row = hashmap_ensure(&analysis->symbol_hist, symbol, 0);

		if (!row)
			return -ENOMEM;
		row->total.samples += subtree->samples;
		row->total.events += subtree->events;
	}
	return 0;
}

static void leave_frames(const struct location *location, uint32_t *depths)
{
	for (uint32_t frame = 0; frame < location_n_frames(location); frame++)
		depths[location_frame_symbol(location, frame)->index]--;
}

/* Walks the tree depth first. A recursive symbol is counted once, at its outermost frame. */
static int sum_totals(const struct call_tree *tree, struct analysis *analysis)
{
	const uint32_t root = (uint32_t)tree->nodes.count;
	_cleanup_free_ struct call_subtree *subtrees = link_subtrees(tree);
	_cleanup_free_ uint32_t *depths =
		calloc(symbolizer_n_symbols(analysis->symbolizer) + 1, sizeof(*depths));

	if (!subtrees || !depths)
		return -ENOMEM;
	for (uint32_t at = subtrees[root].first_child; at != root;) {
		if (enter_frames(analysis, location_of(analysis, tree, at), &subtrees[at], depths) <
		    0)
			return -ENOMEM;

		uint32_t next = subtrees[at].first_child;

		while (next == root && at != CALL_NODE_NONE) {
			leave_frames(location_of(analysis, tree, at), depths);
			next = subtrees[at].next_sibling;
			at = call_tree_node(tree, at)->parent;
		}
		at = next;
	}
	return 0;
}

/* last_chains has, for each symbol, the last chain that was added to it. */
static int add_to_owner_totals(struct analysis *analysis, const struct location *location,
                               const struct hist_entry *chain,
                               const struct hist_entry **last_chains)
{
	for (uint32_t frame = 0; frame < location_n_frames(location); frame++) {
		const uint32_t symbol = location_frame_symbol(location, frame)->index;

		if (last_chains[symbol] != chain &&
		    owner_hist_add_total(&analysis->owner_hist, symbol, (uint32_t)chain->key.b,
		                         &chain->stat) < 0)
			return -ENOMEM;
		last_chains[symbol] = chain;
	}
	return 0;
}

/* Adds each callchain to its owner's total in every function on it, once even if it recurs. */
static int sum_owner_totals(const struct stacks_report *stacks, struct analysis *analysis)
{
	const struct call_tree *tree = &stacks->calls;
	_cleanup_free_ const struct hist_entry **last_chains = calloc(
		symbolizer_n_symbols(analysis->symbolizer) + 1, sizeof(const struct hist_entry *));

	if (!last_chains)
		return -ENOMEM;
	for (size_t i = 0; i < stacks->owned_chains.count; i++) {
		const struct hist_entry *chain = hashmap_at(&stacks->owned_chains, i);

		for (uint32_t at = (uint32_t)chain->key.a; at != CALL_NODE_NONE;
		     at = call_tree_node(tree, at)->parent)
			if (add_to_owner_totals(analysis, location_of(analysis, tree, at), chain,
			                        last_chains) < 0)
				return -ENOMEM;
	}
	return 0;
}

static void write_instructions(const struct ranking *top, struct analysis *analysis,
                               struct buffer *out)
{
	analysis_begin_table(analysis, out, "instructions", top);
	for (size_t i = 0; i < top->count; i++) {
		const struct location_hist_entry *row = ranking_at(top, i);

		json_begin_object(out, NULL);
		analysis_write_location(analysis, out, "code", row->location);
		hist_stat_write(&row->stat, out);
		json_end_object(out);
	}
	json_end_array(out);
}

static int stacks_write(void *state, struct analysis *analysis, struct buffer *out)
{
	const struct stacks_report *stacks = state;
	const struct unwinding unwinding =
		call_tree_unwinding(&stacks->calls, analysis->symbolizer);

	unwinding_write(&unwinding, out);
	if (unwinding_note(&unwinding, analysis->source) < 0 ||
	    sum_totals(&stacks->calls, analysis) < 0 ||
	    (analysis->owners && sum_owner_totals(stacks, analysis) < 0) ||
	    analysis_write_totals(analysis, out) < 0)
		return -ENOMEM;
	if (analysis->with_instructions)
		write_instructions(&stacks->top_instructions, analysis, out);
	if (!analysis->with_trees)
		return 0;
	return symbol_tree_write(&stacks->calls, analysis->symbolizer, analysis->limits.others,
	                         out);
}

const struct analysis_kind stacks_analysis = {
	.score_evsel = stacks_score_evsel,
	.state_size = sizeof(struct stacks_report),
	.init = stacks_init,
	.deinit = stacks_deinit,
	.add = stacks_add,
	.rank = stacks_rank,
	.write = stacks_write,
};
