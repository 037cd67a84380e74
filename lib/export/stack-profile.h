/*
 * The reports' call tree, with what they leave out: whose samples each stack has. It is what the
 * formats that hold stacks are written from.
 */
#pragma once

#include "lib/base/string-pool.h"
#include "lib/export/export.h"
#include "lib/report/call-tree.h"

struct stack_labels {
	struct hash_key key;
	/* NULL where unknown. The cgroup is escaped as on the socket, so that it can be asked for.
	 */
	const char *cgroup;
	const char *command;
	size_t event_index;
};

/* The samples of one owner with one stack. */
struct stack_sum {
	struct hash_key key;
	uint32_t leaf;
	uint32_t owner;
	uint64_t samples;
	uint64_t events;
	/* The sum of their latencies, each times its period. */
	double latency;
};

struct stack_profile {
	struct maps *maps;
	struct symbolizer *symbols;
	struct call_tree tree;
	/* Numbers each pair of cgroup and command. */
	struct hashmap tasks;
	struct hashmap owners;
	struct hashmap sums;
	struct string_pool cgroups;

	/* Optional. Sees each record after the spaces have. owner is that of a sample. */
	int (*observe)(struct stack_profile *stacks, const struct record *record, uint32_t owner);
};

#define STACKS_EMPTY                                                                            \
	{                                                                                       \
		.tree = CALL_TREE_EMPTY, .tasks = HASHMAP_OF(struct hash_key),                  \
		.owners = HASHMAP_OF(struct stack_labels), .sums = HASHMAP_OF(struct stack_sum) \
	}

void stack_profile_deinit(struct stack_profile *stacks);

/* Replays the view once, and looks up the functions, and with_lines the source lines too. */
int stack_profile_collect(struct stack_profile *stacks, struct export_input *input,
                          const struct export_options *options, bool with_lines,
                          struct pmud_error *error);

static inline const struct stack_labels *stack_profile_labels(const struct stack_profile *stacks,
                                                              uint32_t index)
{
	return hashmap_at(&stacks->owners, index);
}

/* As against a library, going by its name. */
bool stack_profile_is_executable(const struct dso *file);
