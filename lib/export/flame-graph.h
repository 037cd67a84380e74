/*
 * Stacks merged by what their frames are called, as a flame graph shows them: the call tree keeps
 * each call site apart, and this does not. A parent has a lower index than its children.
 */
#pragma once

#include "lib/export/stack-profile.h"

#define FLAME_NONE UINT32_MAX

struct flame_label {
	struct hash_key key;
	const char *name;
	/* What tells apart the frames of one name, or NULL. */
	const char *detail;
	/* The caller's to set. */
	const char *kind;
};

struct flame_node {
	struct hash_key key;
	/* FLAME_NONE for a root. */
	uint32_t parent;
	uint32_t label;
	/* Of the stacks that end here. */
	uint64_t samples;
	uint64_t events;
};

struct flame_graph {
	const struct stack_profile *stacks;
	struct hashmap nodes;
	struct hashmap labels;
	struct string_pool names;
	/* By a function's index. */
	uint32_t *function_labels;
	/* Room for the labels of one stack. */
	uint32_t *path;
};

/* These all fail only with -ENOMEM. */
typedef int (*flame_graph_label_fn)(struct flame_graph *graph, const struct symbol *function,
                                    uint32_t *ret);

/* Has no stacks at first. */
int flame_graph_init(struct flame_graph *graph, const struct stack_profile *stacks,
                     flame_graph_label_fn labeller);
void flame_graph_deinit(struct flame_graph *graph);

/* Keeps copies. Equal strings give the same label. */
int flame_graph_add_label(struct flame_graph *graph, const char *name, const char *detail,
                          uint32_t *ret);

/* Steps from *node, which may be FLAME_NONE, to its child with that label. */
int flame_graph_descend(struct flame_graph *graph, uint32_t *node, uint32_t label);

int flame_graph_add_stack(struct flame_graph *graph, uint32_t base, const struct stack_sum *sum);

static inline struct flame_node *flame_node(const struct flame_graph *graph, uint32_t index)
{
	return hashmap_at(&graph->nodes, index);
}

static inline struct flame_label *flame_label(const struct flame_graph *graph, uint32_t label)
{
	return hashmap_at(&graph->labels, label);
}

/* Appends the function's name, or else "[FILE]" or "[unknown]". */
void flame_graph_frame_name(struct buffer *out, const struct symbol *function);
