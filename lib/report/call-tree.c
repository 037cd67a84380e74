#include "lib/report/call-tree.h"

#include "lib/base/array.h"

enum {
	/* The default of kernel.perf_event_max_stack. */
	KERNEL_FRAMES_MAX = 127
};

void call_tree_deinit(struct call_tree *tree)
{
	hashmap_deinit(&tree->nodes);
	hashmap_deinit(&tree->unmarked);
	dso_unwinder_free(TAKE(tree->unwinder));
	free(TAKE(tree->roots));
	free(TAKE(tree->frames));
	free(TAKE(tree->positions));
	free(TAKE(tree->path));
}

/* The key has the DSO and offset, not the location, so a known frame costs only one look-up. */
static struct call_node *child_of(struct call_tree *tree, struct symbolizer *symbolizer,
                                  uint32_t parent, struct dso_offset position)
{
	const size_t n_known = tree->nodes.count;
	struct call_node *node = hashmap_ensure(
		&tree->nodes, (uint64_t)parent << 32 | dso_offset_key(position), position.offset);

	if (!node || tree->nodes.count == n_known)
		return node;
	node->parent = parent;
	return symbolizer_add(symbolizer, position, &node->location) < 0 ? NULL : node;
}

/* Returns how many frames have a position: the first, and its callers up to one in no code. */
static size_t find_positions(struct call_tree *tree, struct maps *maps, uint32_t pid, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct callchain_frame *frame = &tree->frames[i];
		const struct map *map = maps_find(maps, pid, frame->address, frame->mode);

		if (i > 0 && (!map || map->is_data))
			return i;
		tree->positions[i] = map_resolve(map, frame->address);
	}
	return count;
}

/* For a chain that the kernel or the LBR gave. Only that of a kernel thread is whole by itself. */
static enum stack_end end_without_entry(struct maps *maps, const struct record *record,
                                        const struct callchain_frame *outermost, size_t count)
{
	const struct perf_event_attr *attr = &record->event->attr;

	if (count >= (attr->sample_max_stack ?: KERNEL_FRAMES_MAX))
		return STACK_CUT_TOO_DEEP;
	if (outermost->mode == CPUMODE_KERNEL && maps_highest_address(maps, record->pid) == 0)
		return STACK_WHOLE;
	if (outermost->mode == CPUMODE_KERNEL || outermost->mode == CPUMODE_GUEST)
		return STACK_CUT_NO_REGISTERS;
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		return STACK_CUT_LBR;
	return attr->exclude_callchain_user ? STACK_CUT_NO_REGISTERS : STACK_CUT_NO_FRAME_POINTER;
}

static int count_end(struct call_tree *tree, struct maps *maps, const struct record *record,
                     uint32_t leaf, size_t n_frames, size_t n_positions)
{
	const enum stack_end marked = callchain_end(&record->sample);

	if (marked != STACK_END_NONE) {
		tree->marked.samples[n_positions < n_frames ? STACK_CUT_UNMAPPED : marked] +=
			record->sample.count;
		return 0;
	}
	if (!evsel_has_callchain(record->event))
		return 0;

	struct unmarked_chain *chain = hashmap_ensure(
		&tree->unmarked, leaf,
		end_without_entry(maps, record, &tree->frames[n_frames - 1], n_positions));

	if (!chain)
		return -ENOMEM;
	chain->samples += record->sample.count;
	return 0;
}

/* Finds or adds the nodes of that many positions. Returns the innermost's index, or -ENOMEM. */
static int64_t follow_path(struct call_tree *tree, struct symbolizer *symbolizer, size_t count)
{
	uint32_t index = CALL_NODE_NONE;

	for (size_t depth = 0; depth < count; depth++) {
		const struct dso_offset position = tree->positions[count - 1 - depth];
		struct call_path_step *step = &tree->path[depth];

		if (depth >= tree->path_length || step->position.dso != position.dso ||
		    step->position.offset != position.offset) {
			const struct call_node *node = child_of(tree, symbolizer, index, position);

			if (!node)
				return -ENOMEM;
			*step = (struct call_path_step){
				position, (uint32_t)(node - call_tree_node(tree, 0))
			};
			tree->path_length = depth + 1;
		}
		index = step->node;
	}
	return index;
}

static void count_sample(struct call_tree *tree, uint32_t leaf, const struct record_sample *sample)
{
	struct call_node *node = hashmap_at(&tree->nodes, leaf);

	node->samples += sample->count;
	node->events += sample->period;
}

static int add_chain(struct call_tree *tree, struct maps *maps, struct symbolizer *symbolizer,
                     const struct record *record, uint32_t *ret_leaf)
{
	const size_t n_frames = callchain_from_sample(record, tree->frames);
	const size_t n_positions = find_positions(tree, maps, record->pid, n_frames);
	const int64_t leaf = follow_path(tree, symbolizer, n_positions);

	if (leaf < 0)
		return -ENOMEM;

	const uint32_t index = (uint32_t)leaf;

	count_sample(tree, index, &record->sample);
	if (ret_leaf)
		*ret_leaf = index;
	return count_end(tree, maps, record, index, n_frames, n_positions);
}

int call_tree_add(struct call_tree *tree, struct maps *maps, struct symbolizer *symbolizer,
                  const struct record *record, uint32_t *ret_leaf)
{
	if (!tree->frames) {
		tree->frames = reallocarray(NULL, CALLCHAIN_FRAMES_MAX, sizeof(*tree->frames));
		tree->positions =
			reallocarray(NULL, CALLCHAIN_FRAMES_MAX, sizeof(*tree->positions));
		tree->path = reallocarray(NULL, CALLCHAIN_FRAMES_MAX, sizeof(*tree->path));
	}
	if (!tree->frames || !tree->positions || !tree->path)
		return -ENOMEM;
	if (!dso_unwinder_is_needed(record))
		return add_chain(tree, maps, symbolizer, record, ret_leaf);

	struct record unwound = *record;

	if ((!tree->unwinder &&
	     dso_unwinder_new(symbolizer_finder(symbolizer), &tree->unwinder) < 0) ||
	    dso_unwinder_unwind(tree->unwinder, maps, &unwound) < 0)
		return -ENOMEM;
	return add_chain(tree, maps, symbolizer, &unwound, ret_leaf);
}

/* Whether the sample's stack is its ip and nothing else. */
static bool has_only_ip(const struct record *record)
{
	return (record->fields & (PERF_SAMPLE_IP | PERF_SAMPLE_STACK_USER)) == PERF_SAMPLE_IP &&
	       record->sample.n_callchain == 0 && !evsel_has_callchain(record->event);
}

int call_tree_add_at(struct call_tree *tree, struct maps *maps, struct symbolizer *symbolizer,
                     const struct record *record, uint32_t location, uint32_t *ret_leaf)
{
	if (!has_only_ip(record))
		return call_tree_add(tree, maps, symbolizer, record, ret_leaf);
	if (location < tree->n_roots && tree->roots[location] > 0) {
		*ret_leaf = tree->roots[location] - 1;
		count_sample(tree, *ret_leaf, &record->sample);
		return 0;
	}
	while (tree->n_roots <= location)
		if (!ARRAY_APPEND(tree->roots, tree->n_roots))
			return -ENOMEM;
	if (call_tree_add(tree, maps, symbolizer, record, ret_leaf) < 0)
		return -ENOMEM;
	tree->roots[location] = *ret_leaf + 1;
	return 0;
}

void call_tree_want_inlines(const struct call_tree *tree, struct symbolizer *symbolizer)
{
	if (tree->unmarked.count == 0 && unwinding_total(&tree->marked) == 0)
		return;
	for (uint32_t i = 0; i < tree->nodes.count; i++)
		symbolizer_want_inlines(symbolizer, call_tree_node(tree, i)->location);
}

static bool has_entry(const struct call_tree *tree, const struct symbolizer *symbolizer,
                      uint32_t leaf)
{
	for (uint32_t at = leaf; at != CALL_NODE_NONE; at = call_tree_node(tree, at)->parent)
		if (symbolizer_location(symbolizer, call_tree_node(tree, at)->location)->is_entry)
			return true;
	return false;
}

struct unwinding call_tree_unwinding(const struct call_tree *tree,
                                     const struct symbolizer *symbolizer)
{
	struct unwinding unwinding = tree->marked;

	for (size_t i = 0; i < tree->unmarked.count; i++) {
		const struct unmarked_chain *chain = hashmap_at(&tree->unmarked, i);
		const bool is_whole = has_entry(tree, symbolizer, (uint32_t)chain->key.a);

		unwinding.samples[is_whole ? STACK_WHOLE : chain->key.b] += chain->samples;
	}
	return unwinding;
}
