/*
 * Resolves addresses to symbols and source lines, in batches. While records are read, each address
 * of interest is added as a location, and gets an index. symbolizer_resolve() then opens each DSO's
 * file once, and has the confined symbol parser read it: see parser/symbol-parser.h. A file whose
 * build-id does not match is never used.
 */
#pragma once

#include "lib/symbol/build-id.h"
#include "lib/symbol/dso-finder.h"
#include "lib/symbol/maps.h"

/*
 * A function in a DSO. Functions of one DSO with the same signature are one symbol. The addresses
 * of a DSO that are in no function share one symbol, whose name is NULL.
 */
struct symbol {
	/* Demangled. It has parameters only if that is needed to tell overloads apart. */
	const char *name;
	/* Demangled, with its parameters. */
	const char *signature;
	/* The name as it is stored in the symbol table, not demangled. */
	const char *linkage_name;
	/* NULL if nothing was mapped. */
	const struct dso *dso;
	/* Counts from 0. */
	uint32_t index;
};

/* One address in a DSO, with what is known about it. */
struct location {
	struct dso_offset position;
	/* The members from here on are set by symbolizer_resolve(). symbol is then never NULL. */
	const struct symbol *symbol;
	/* The virtual address in the ELF file if has_address, and otherwise position.offset. */
	uint64_t address;
	bool has_address;
	/* The start of its symbol, as the same kind of address, or 0. */
	uint64_t symbol_address;
	/* The source file and line. NULL and 0 if they are unknown, or were not requested. */
	const char *source;
	uint32_t line;
};

struct symbolizer;

/* binary may be NULL. It is a file to try first for each DSO that has its build-id or its name. */
int symbolizer_new(struct record_source *source, const char *binary, struct symbolizer **ret);
void symbolizer_free(struct symbolizer *symbolizer);
DEFINE_CLEANUP(struct symbolizer *, symbolizer_free)

/* Gives the location's index, from 0. A position is added only once. Fails only with -ENOMEM. */
int symbolizer_add(struct symbolizer *symbolizer, struct dso_offset position, uint32_t *ret_index);

/*
 * Requests a location's source line. Source lines cost far more than symbols, so they are optional.
 */
void symbolizer_want_srcline(struct symbolizer *symbolizer, uint32_t index);

/*
 * Resolves what has been added or requested since the last call. Call maps_apply_build_ids() first.
 * It blocks, within the parser's time limits. Fails only with -ENOMEM: the reason why a DSO has no
 * symbols goes into the source's notes.
 */
int symbolizer_resolve(struct symbolizer *symbolizer);

/*
 * Valid until the next symbolizer_add(). Symbols and strings are valid as long as the symbolizer.
 */
const struct location *symbolizer_location(const struct symbolizer *symbolizer, uint32_t index);
size_t symbolizer_n_locations(const struct symbolizer *symbolizer);

const struct symbol *symbolizer_symbol(const struct symbolizer *symbolizer, uint32_t index);
size_t symbolizer_n_symbols(const struct symbolizer *symbolizer);

/* Describes the ELF file that symbolizer_resolve() used for a DSO. NULL if it used none. */
const struct elf_info *symbolizer_elf_info(const struct symbolizer *symbolizer,
                                           const struct dso *dso);
