/*
 * In the helper: source lines by address, from DWARF or from a table that was made of it.
 *
 * The table has only what a look-up reads, and compresses to a few bytes for each line. For each
 * compilation unit it has a struct unit_header, the unit's address ranges, its rows, and the names
 * of the source files that the rows refer to.
 */
#pragma once

#include "lib/base/buffer.h"

#include <elfutils/libdw.h>

struct wanted_line {
	uint64_t address;
	/* The caller's. */
	size_t order;
	/* NULL until it is found. It points into the DWARF or the table. */
	const char *source;
	uint32_t number;
};

/* Appends the table of a file, which may have no DWARF. */
void line_table_write(Elf *elf, struct buffer *out);

/* Both take the wanted lines by rising address. The first fails only with -ENOMEM. */
int line_table_find(const struct buffer *table, struct wanted_line *wanted, size_t count);
void line_table_find_in_dwarf(Dwarf *dwarf, struct wanted_line *wanted, size_t count);
