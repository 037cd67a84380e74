/*
 * Every distinct callchain of a recording, as a tree from the outermost caller down. It unwinds the
 * samples that have a copy of the stack. A chain ends before a caller that is in no code, since
 * such an address is left over from a register that was not a frame pointer.
 */
#pragma once

#include "lib/base/hashmap.h"
#include "lib/report/unwinding.h"
#include "lib/sample/callchain.h"
#include "lib/symbol/dso-unwinder.h"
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

/* The key is a chain's last node, and why the chain is cut unless it has an entry point. */
struct unmarked_chain {
	struct hash_key key;
	uint64_t samples;
};

struct call_path_step {
	struct dso_offset position;
	uint32_t node;
};

struct call_tree {
	struct hashmap nodes;
	/* The samples whose end is known, and the others. */
	struct unwinding marked;
	struct hashmap unmarked;
	/* By location: one more than the index of its node without a caller, or 0 if unknown. */
	uint32_t *roots;
	size_t n_roots;
	/* NULL until a sample needs it. */
	struct dso_unwinder *unwinder;
	/* Scratch space for the sample that is being added. */
	struct callchain_frame *frames;
	struct dso_offset *positions;
	/* The last chain, from its outermost frame. The next one mostly begins alike. */
	struct call_path_step *path;
	size_t path_length;
};

#define CALL_TREE_EMPTY                                       \
	{                                                     \
		.nodes = HASHMAP_OF(struct call_node),        \
		.unmarked = HASHMAP_OF(struct unmarked_chain) \
	}

void call_tree_deinit(struct call_tree *tree);

/* Adds a sample. *ret_leaf, unless NULL, gets the index of its node. Fails only with -ENOMEM. */
int call_tree_add(struct call_tree *tree, struct maps *maps, struct symbolizer *symbolizer,
                  const struct record *record, uint32_t *ret_leaf);

/* The same, but faster, for a caller that knows the location of the sample's ip. */
int call_tree_add_at(struct call_tree *tree, struct maps *maps, struct symbolizer *symbolizer,
                     const struct record *record, uint32_t location, uint32_t *ret_leaf);

/* Requests the inlined frames of every node, if the samples have callchains. */
void call_tree_want_inlines(const struct call_tree *tree, struct symbolizer *symbolizer);

/* Call it once the locations are resolved. */
struct unwinding call_tree_unwinding(const struct call_tree *tree,
                                     const struct symbolizer *symbolizer);

static inline const struct call_node *call_tree_node(const struct call_tree *tree, uint32_t index)
{
	return (const struct call_node *)tree->nodes.entries + index;
}
