/*
 * The functions of one report or export, each once. Copies of one build at one path, as in the
 * containers of one image, share their symbols. Different builds never do.
 */
#pragma once

#include "lib/base/string-pool.h"
#include "lib/sample/dso.h"

/*
 * A function in a DSO. Functions of one DSO with the same signature are one symbol, whether they
 * were inlined or not. The addresses of a DSO that are in no function share one symbol.
 */
struct symbol {
	/* Demangled. It has parameters only if that is needed to tell overloads apart. */
	const char *name;
	/* Demangled, with its parameters. */
	const char *signature;
	/* The name as it is stored in the symbol table, not demangled. */
	const char *linkage_name;
	/* Without names: the address where a stripped function begins, or 0 for all the rest. */
	uint64_t start;
	/* It was seen only as a part of other functions. */
	bool is_inlined;
	/* NULL if nothing was mapped. */
	const struct dso *dso;
	/* That of its ELF file, if known. */
	struct build_id build_id;
	/* If several builds have the DSO's path, which one it is, from 1. Otherwise 0. */
	uint32_t build;
	/* Counts from 0. */
	uint32_t index;
};

struct symbol_slot {
	struct hash_key key;
	/* Allocated separately, so it never moves. */
	struct symbol *symbol;
};

struct build_slot {
	struct hash_key key;
	/* The first DSO of the build. */
	const struct dso *dso;
	struct build_id id;
	uint32_t number;
	uint64_t layout;
};

struct symbol_set {
	struct string_pool strings;
	/* Every symbol, in index order, and the first with each name. The keys have the DSO. */
	struct hashmap by_signature;
	struct hashmap by_name;
	/* By DSO, by path and build-id, and by path with only the highest number. */
	struct hashmap builds_by_dso;
	struct hashmap builds_by_id;
	struct hashmap builds_by_path;
};

#define SYMBOL_SET_EMPTY                                         \
	{                                                        \
		.by_signature = HASHMAP_OF(struct symbol_slot),  \
		.by_name = HASHMAP_OF(struct symbol_slot),       \
		.builds_by_dso = HASHMAP_OF(struct build_slot),  \
		.builds_by_id = HASHMAP_OF(struct build_slot),   \
		.builds_by_path = HASHMAP_OF(struct build_slot), \
	}

void symbol_set_deinit(struct symbol_set *set);

/*
 * Says which build a DSO is, before its symbols are added. layout is that of struct elf_info, or 0
 * if it is unknown. Fails only with -ENOMEM.
 */
int symbol_set_add_build(struct symbol_set *set, const struct dso *dso, const struct build_id *id,
                         uint64_t layout);

/* Finds the equal symbol, or adds one with copies of the strings. NULL if out of memory. */
const struct symbol *symbol_set_add(struct symbol_set *set, struct symbol wanted);

/* Brings every symbol's member build up to date. */
void symbol_set_number_builds(struct symbol_set *set);

static inline const struct symbol *symbol_set_at(const struct symbol_set *set, uint32_t index)
{
	return ((const struct symbol_slot *)hashmap_at(&set->by_signature, index))->symbol;
}
