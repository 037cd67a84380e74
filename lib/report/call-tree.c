#include "lib/report/call-tree.h"

void call_tree_deinit(struct call_tree *tree)
{
	hashmap_deinit(&tree->nodes);
	free(TAKE(tree->frames));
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

int call_tree_add(struct call_tree *tree, struct maps *maps, struct symbolizer *symbolizer,
                  const struct record *record, uint32_t *ret_leaf)
{
	struct call_node *node = NULL;
	uint32_t index = CALL_NODE_NONE;

	if (!tree->frames)
		tree->frames = reallocarray(NULL, CALLCHAIN_FRAMES_MAX, sizeof(*tree->frames));
	if (!tree->frames)
		return -ENOMEM;

	const struct callchain_frame *frame =
		tree->frames + callchain_from_sample(record, tree->frames);

	do {
		frame--;
		node = child_of(tree, symbolizer, index,
		                maps_resolve(maps, record->pid, frame->address, frame->mode));
		if (!node)
			return -ENOMEM;
		index = (uint32_t)(node - call_tree_node(tree, 0));
	} while (frame > tree->frames);

	node->samples += record->sample.count;
	node->events += record->sample.period;
	if (ret_leaf)
		*ret_leaf = index;
	return 0;
}
