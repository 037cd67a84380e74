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
#include "lib/symbol/symbol-set.h"

/* A call that the compiler has replaced with the function's code. */
struct inline_frame {
	const struct symbol *symbol;
	/* The place of the call. NULL and 0 if it is unknown, or source lines were not requested.
	 */
	const char *call_source;
	uint32_t call_line;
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
	/* Its function is one of the first of a thread, such as main() or start_thread(). */
	bool is_entry;
	/* The source file and line. NULL and 0 if they are unknown, or were not requested. */
	const char *source;
	uint32_t line;
	/* What was inlined into the symbol here, if requested. The outermost is first. */
	const struct inline_frame *inlines;
	uint32_t n_inlines;
};

/* In a stack, a location stands for its symbol, which is frame 0, and for what was inlined there.
 */
static inline uint32_t location_n_frames(const struct location *location)
{
	return 1 + location->n_inlines;
}

static inline const struct symbol *location_frame_symbol(const struct location *location,
                                                         uint32_t frame)
{
	return frame == 0 ? location->symbol : location->inlines[frame - 1].symbol;
}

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

/* Requests a location's inlined frames. A request for its source line includes them. */
void symbolizer_want_inlines(struct symbolizer *symbolizer, uint32_t index);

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

/* How files are found for it. */
const struct dso_finder *symbolizer_finder(const struct symbolizer *symbolizer);

/* Describes the ELF file that symbolizer_resolve() used for a DSO. NULL if it used none. */
const struct elf_info *symbolizer_elf_info(const struct symbolizer *symbolizer,
                                           const struct dso *dso);
