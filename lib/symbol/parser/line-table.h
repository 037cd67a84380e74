/*
 * A line table gives the source line of an address, and the calls that were inlined there. It is
 * made from DWARF or from Go's pclntab, has only what a look-up reads, and compresses to a few
 * bytes for each line.
 *
 * It consists of units. Each has a header, its address ranges, its rows of lines, its inlined
 * calls, and the names of the files and functions that those refer to.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/hashmap.h"
#include "lib/symbol/parser/elf-section.h"

/* A function that was inlined, and the place of its call. source is NULL if that is unknown. */
struct inlined_call {
	const char *function;
	const char *source;
	uint32_t line;
};

/* Its strings point into the table. */
struct srcline {
	uint64_t address;
	/* For the caller, to restore its own order after sorting by address. */
	size_t order;
	/* NULL until it is found. */
	const char *source;
	uint32_t number;
	/* The outermost first. The caller frees the array. */
	struct inlined_call *calls;
	size_t n_calls;
	/* The first unit that has the address, from 1. */
	size_t unit;
};

/* What a table is to have. */
struct line_selection {
	bool with_lines;
	bool with_calls;
	/* Unless NULL, it need only have these addresses, which are sorted. */
	const struct srcline *wanted;
	size_t n_wanted;
};

/* A row applies from its address up to the next row's. */
struct line_row {
	uint64_t address;
	/* 0 where there is no code, or no line for it. */
	uint32_t number;
	/* The offset of its source file's name in the unit's names. */
	uint32_t name;
};

/* A unit that is being written. A zeroed struct is an empty one. */
struct line_unit {
	struct buffer ranges;
	struct buffer rows;
	struct buffer calls;
	struct buffer names;
	/* Each name's offset, by its pointer. So names must stay where they are until the unit
	 * ends. */
	struct hashmap name_offsets;
	struct line_row last_row;
	uint64_t last_call_start;
};

bool line_selection_wants(const struct line_selection *selection, struct code_range range);

void line_unit_add_range(struct line_unit *unit, struct code_range range);

/* By rising address. A source of NULL ends the previous row. */
void line_unit_add_row(struct line_unit *unit, uint64_t address, const char *source,
                       uint32_t number);

/* Of the calls at an address, the outermost must be added first. */
void line_unit_add_call(struct line_unit *unit, struct code_range range,
                        const struct inlined_call *call);

/* Appends the unit to the table, unless it has no range, and leaves it empty. */
void line_unit_end(struct line_unit *unit, struct buffer *table);

/* wanted must be sorted by address. The table need not be trusted. Fails only with -ENOMEM. */
int line_table_find(const struct buffer *table, struct srcline *wanted, size_t count);
