/*
 * The tables that the BPF walker has, and the bindings that say which file each one serves.
 *
 * A binding is made when the walker hands over a stack, and the daemon finds the same version of a
 * file at that address as the walker did. It is for the sample's cgroup only. It ends when it has
 * not been used for a while or its table is evicted, and a table is unloaded with its last binding.
 */
#pragma once

#include "daemon/sample/unwind/raw-stack.h"
#include "daemon/sample/unwind/table-cache.h"
#include "daemon/sample/walker/walker.h"

struct bindings {
	/* NULL while there is none. It may change only after bindings_clear(). */
	struct walker *walker;
	/* In the order in which they are next checked. */
	TAILQ_HEAD(, binding) list;
	struct id_map by_file;
	/* The loaded tables, by the address of their struct symbol_entry. */
	struct id_map tables;
	/* The sum of their sizes. */
	size_t bytes;
};

void bindings_init(struct bindings *bindings);
/* Unloads everything, and frees its memory. */
void bindings_clear(struct bindings *bindings);

/* Binds the file of an unfinished stack, if the look-up of its next frame agrees with the walker.
 */
void bindings_add(struct bindings *bindings, const struct raw_stack *stack,
                  const struct code_lookup *lookup, struct cgroup_key cgroup);

/* Unloads the tables that the cache has evicted. */
void bindings_drop_evicted(struct bindings *bindings);

/* Call it every second. It ends idle bindings, and tells the cache which tables are in use. */
void bindings_expire(struct bindings *bindings, uint64_t now_ns);
