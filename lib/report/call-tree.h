/* Every distinct callchain of a recording, as a tree from the outermost caller down. */
#pragma once

#include "lib/base/hashmap.h"
#include "lib/sample/callchain.h"
#include "lib/symbol/symbolizer.h"

#define CALL_NODE_NONE UINT32_MAX

struct call_node {
	struct hash_key key;
	/* A lower index than the node's own, or CALL_NODE_NONE. */
	uint32_t parent;
	uint32_t location;
	/* The samples whose callchain ends at this node, and the sum of their periods. */
	uint64_t samples;
	uint64_t events;
};

struct call_tree {
	struct hashmap nodes;
	/* Scratch space for the sample that is being added. */
	struct callchain_frame *frames;
};

#define CALL_TREE_EMPTY                               \
	{                                             \
		.nodes = HASHMAP_OF(struct call_node) \
	}

void call_tree_deinit(struct call_tree *tree);

/* Adds a sample. *ret_leaf, unless NULL, gets the index of its node. Fails only with -ENOMEM. */
int call_tree_add(struct call_tree *tree, struct maps *maps, struct symbolizer *symbolizer,
                  const struct record *record, uint32_t *ret_leaf);

static inline const struct call_node *call_tree_node(const struct call_tree *tree, uint32_t index)
{
	return (const struct call_node *)tree->nodes.entries + index;
}
