/*
 * Stacks merged by what their frames are called, as a flame graph shows them: the call tree keeps
 * each call site apart, and this does not. A parent has a lower index than its children.
 */
#pragma once

#include "lib/export/stacks.h"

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

struct flame {
	const struct stacks *stacks;
	struct hashmap nodes;
	struct hashmap labels;
	struct string_pool names;
	/* By a function's index. */
	uint32_t *function_labels;
	/* Room for the labels of one stack. */
	uint32_t *path;
};

/* These all fail only with -ENOMEM. */
typedef int (*flame_labeller)(struct flame *flame, const struct symbol *function, uint32_t *ret);

/* Has no stacks at first. */
int flame_init(struct flame *flame, const struct stacks *stacks, flame_labeller labeller);
void flame_deinit(struct flame *flame);

/* Keeps copies. Equal strings give the same label. */
int flame_add_label(struct flame *flame, const char *name, const char *detail, uint32_t *ret);

/* Steps from *node, which may be FLAME_NONE, to its child with that label. */
int flame_descend(struct flame *flame, uint32_t *node, uint32_t label);

int flame_add_stack(struct flame *flame, uint32_t base, const struct stack_sum *sum);

static inline struct flame_node *flame_node(const struct flame *flame, uint32_t index)
{
	return hashmap_at(&flame->nodes, index);
}

static inline struct flame_label *flame_label(const struct flame *flame, uint32_t label)
{
	return hashmap_at(&flame->labels, label);
}

/* Appends the function's name, or else "[FILE]" or "[unknown]". */
void flame_name_function(struct buffer *out, const struct symbol *function);
