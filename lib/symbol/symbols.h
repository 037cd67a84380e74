/*
 * Names for places, looked up in batches. While records are read, each place of interest becomes a
 * site, which is a small number. symbols_resolve() then opens each file once, and has a confined
 * child parse it: see report/helper.h. A file whose build-id does not match is never used.
 */
#pragma once

#include "lib/symbol/maps.h"

/* The sites of a file that have one signature. Those without share one, whose name is NULL. */
struct function {
	/* Demangled. It is the signature only where that tells it from another function. */
	const char *name;
	const char *signature;
	/* As the symbol table has it. */
	const char *linkage_name;
	/* NULL where nothing was mapped. */
	const struct mapped_file *file;
	/* Counts from 0. */
	uint32_t index;
};

struct site {
	struct place place;
	/* The rest is there after symbols_resolve(). function is then never NULL. */
	const struct function *function;
	/* The ELF file's own virtual address if has_address, and otherwise place.offset. */
	uint64_t address;
	bool has_address;
	/* Where its symbol starts, in the same terms, or 0. */
	uint64_t function_address;
	/* NULL and 0 where unknown, or not asked for. */
	const char *source;
	uint32_t line;
};

struct elf_facts {
	struct build_id build_id;
	/* Of the first executable segment. */
	uint64_t text_address;
};

struct symbols;

/* binary, which may be NULL, is a file to try first wherever its build-id or its name fits. */
int symbols_new(struct record_source *source, const char *binary, struct symbols **ret);
void symbols_free(struct symbols *symbols);
DEFINE_CLEANUP(struct symbols *, symbols_free)

/* The same place gives the same number. They count from 0. Only -ENOMEM. */
int symbols_add(struct symbols *symbols, struct place place, uint32_t *ret_site);

/* Source lines cost far more than names, so they are looked up only for these sites. */
void symbols_want_line(struct symbols *symbols, uint32_t site);

/*
 * Looks up what has been added or wanted since the last call. Call spaces_take_build_ids() first.
 * Blocks, within the helper's limits. Fails only with -ENOMEM: why a file gave no names goes into
 * the source's notes.
 */
int symbols_resolve(struct symbols *symbols);

/* Valid until the next symbols_add(). Functions and strings live as long as the symbols. */
const struct site *symbols_site(const struct symbols *symbols, uint32_t site);
size_t symbols_count_sites(const struct symbols *symbols);

const struct function *symbols_function(const struct symbols *symbols, uint32_t index);
size_t symbols_count_functions(const struct symbols *symbols);

/* Of the ELF file that symbols_resolve() used for a mapped file, or NULL if it used none. */
const struct elf_facts *symbols_elf(const struct symbols *symbols, const struct mapped_file *file);

/* The same of any file, through a helper of its own. */
int symbols_inspect(const char *path, struct elf_facts *ret, struct pmud_error *error);

/* Its size is 0 where the kernel does not tell. */
struct build_id symbols_running_kernel(void);
