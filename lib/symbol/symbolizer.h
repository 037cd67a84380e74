/*
 * Names for places, looked up in batches. While records are read, each place of interest becomes a
 * site, which is a small number. symbolizer_resolve() then opens each file once, and has a confined
 * child parse it: see report/helper.h. A file whose build-id does not match is never used.
 */
#pragma once

#include "lib/symbol/maps.h"

/* The sites of a file that have one signature. Those without share one, whose name is NULL. */
struct symbol {
	/* Demangled. It is the signature only where that tells it from another function. */
	const char *name;
	const char *signature;
	/* As the symbol table has it. */
	const char *linkage_name;
	/* NULL where nothing was mapped. */
	const struct dso *file;
	/* Counts from 0. */
	uint32_t index;
};

struct location {
	struct dso_offset place;
	/* The rest is there after symbolizer_resolve(). function is then never NULL. */
	const struct symbol *function;
	/* The ELF file's own virtual address if has_address, and otherwise place.offset. */
	uint64_t address;
	bool has_address;
	/* Where its symbol starts, in the same terms, or 0. */
	uint64_t function_address;
	/* NULL and 0 where unknown, or not asked for. */
	const char *source;
	uint32_t line;
};

struct elf_info {
	struct build_id build_id;
	/* Of the first executable segment. */
	uint64_t text_address;
};

struct symbolizer;

/* binary, which may be NULL, is a file to try first wherever its build-id or its name fits. */
int symbolizer_new(struct record_source *source, const char *binary, struct symbolizer **ret);
void symbolizer_free(struct symbolizer *symbols);
DEFINE_CLEANUP(struct symbolizer *, symbolizer_free)

/* The same place gives the same number. They count from 0. Only -ENOMEM. */
int symbolizer_add(struct symbolizer *symbols, struct dso_offset place, uint32_t *ret_site);

/* Source lines cost far more than names, so they are looked up only for these sites. */
void symbolizer_want_srcline(struct symbolizer *symbols, uint32_t site);

/*
 * Looks up what has been added or wanted since the last call. Call maps_apply_build_ids() first.
 * Blocks, within the helper's limits. Fails only with -ENOMEM: why a file gave no names goes into
 * the source's notes.
 */
int symbolizer_resolve(struct symbolizer *symbols);

/* Valid until the next symbolizer_add(). Functions and strings live as long as the symbols. */
const struct location *symbolizer_location(const struct symbolizer *symbols, uint32_t site);
size_t symbolizer_n_locations(const struct symbolizer *symbols);

const struct symbol *symbolizer_symbol(const struct symbolizer *symbols, uint32_t index);
size_t symbolizer_n_symbols(const struct symbolizer *symbols);

/* Of the ELF file that symbolizer_resolve() used for a mapped file, or NULL if it used none. */
const struct elf_info *symbolizer_elf_info(const struct symbolizer *symbols,
                                           const struct dso *file);

/* The same of any file, through a helper of its own. */
int dso_finder_identify(const char *path, struct elf_info *ret, struct pmud_error *error);

/* Its size is 0 where the kernel does not tell. */
struct build_id build_id_of_kernel(void);
