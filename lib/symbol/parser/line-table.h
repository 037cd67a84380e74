/*
 * Looks up source lines by address, in DWARF or in a line table that was made from it.
 *
 * The table has only what a look-up reads, and compresses to a few bytes for each line. For each
 * compilation unit it has a struct unit_header, the unit's address ranges, its rows, and the names
 * of the source files that the rows refer to.
 */
#pragma once

#include "lib/base/buffer.h"

#include <elfutils/libdw.h>

struct srcline {
	uint64_t address;
	/* For the caller, to restore its own order after sorting by address. */
	size_t order;
	/* NULL until it is found. It points into the DWARF or the table. */
	const char *source;
	uint32_t number;
};

/* Appends the table of a file, which may have no DWARF. */
void line_table_write(Elf *elf, struct buffer *out);

/* In both, wanted must be sorted by address. The first fails only with -ENOMEM. */
int line_table_find(const struct buffer *table, struct srcline *wanted, size_t count);
void line_table_find_in_dwarf(Dwarf *dwarf, struct srcline *wanted, size_t count);
