/*
 * A flame graph: a tree of stacks in which frames with the same label are merged, whereas the call
 * tree keeps each call site apart. A parent has a lower index than its children. The functions fail
 * only with -ENOMEM.
 */
#pragma once

#include "lib/export/stack-profile.h"

#define FLAME_NODE_NONE UINT32_MAX

struct flame_label {
	struct hash_key key;
	const char *name;
	/* Distinguishes frames of the same name, or is NULL. */
	const char *detail;
	/* The CSS class of the frame in the HTML page, or NULL. */
	const char *kind;
};

struct flame_node {
	struct hash_key key;
	/* FLAME_NODE_NONE for a root. */
	uint32_t parent;
	uint32_t label;
	/* The sums of the stacks that end at this node. */
	uint64_t samples;
	uint64_t events;
};

struct flame_graph {
	const struct stack_profile *stacks;
	struct hashmap nodes;
	struct hashmap labels;
	struct string_pool names;
	/* The label of each symbol, by the symbol's index. */
	uint32_t *symbol_labels;
	/* Scratch space for the labels of one stack. */
	uint32_t *path;
};

/* Makes a symbol's label with flame_graph_add_label(). */
typedef int (*flame_graph_label_fn)(struct flame_graph *graph, const struct symbol *symbol,
                                    uint32_t *ret);

/* Labels every symbol of the profile, but adds no stack yet. */
int flame_graph_init(struct flame_graph *graph, const struct stack_profile *stacks,
                     flame_graph_label_fn make_label);
void flame_graph_deinit(struct flame_graph *graph);

/* Copies name and detail, but not kind. The same name and detail give the same label. */
int flame_graph_add_label(struct flame_graph *graph, const char *name, const char *detail,
                          const char *kind, uint32_t *ret);

/* Moves *node, which may be FLAME_NODE_NONE, to its child with that label, adding one if needed. */
int flame_graph_descend(struct flame_graph *graph, uint32_t *node, uint32_t label);

/* Adds the stack below *node, which may be FLAME_NODE_NONE, and moves that to its last frame. */
int flame_graph_add_stack(struct flame_graph *graph, uint32_t *node, const struct stack_sum *sum);

static inline struct flame_node *flame_graph_node(const struct flame_graph *graph, uint32_t index)
{
	return hashmap_at(&graph->nodes, index);
}

static inline struct flame_label *flame_graph_label(const struct flame_graph *graph, uint32_t label)
{
	return hashmap_at(&graph->labels, label);
}

/* Appends the symbol's name, or else "[FILE+START]", "[FILE]" or "[unknown]". */
void flame_graph_frame_name(struct buffer *out, const struct symbol *symbol);
