/* Every distinct stack of a recording, as a tree from the outermost caller down, with weights. */
#pragma once

#include "lib/base/hashmap.h"
#include "lib/symbol/symbolizer.h"

#define CALL_NODE_NONE UINT32_MAX

struct call_node {
	struct hash_key key;
	/* A lower index than the node's own, or CALL_NODE_NONE. */
	uint32_t parent;
	uint32_t site;
	/* Of the samples whose stack ends here. */
	uint64_t samples;
	uint64_t events;
};

struct call_tree {
	struct hashmap nodes;
	struct callchain_frame *frames;
};

#define CALL_TREE_EMPTY                               \
	{                                             \
		.nodes = HASHMAP_OF(struct call_node) \
	}

void call_tree_deinit(struct call_tree *tree);

/* Books a sample by its period. ret_leaf, which may be NULL, is its node's index. Only -ENOMEM. */
int call_tree_add(struct call_tree *tree, struct maps *maps, struct symbolizer *symbols,
                  const struct record *record, uint32_t *ret_leaf);

static inline const struct call_node *call_tree_node(const struct call_tree *tree, uint32_t index)
{
	return (const struct call_node *)tree->nodes.entries + index;
}
