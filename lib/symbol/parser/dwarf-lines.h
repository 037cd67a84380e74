/* Makes a line table from DWARF: see line-table.h. */
#pragma once

#include "lib/symbol/parser/inflated-sections.h"
#include "lib/symbol/parser/line-table.h"

/* Reads the sections that are needed, which the Elf and inflated then keep. False if it has no
 * DWARF. */
bool dwarf_lines_load(Elf *elf, bool with_lines, struct inflated_sections *inflated);

/*
 * Appends the units. supplement may be NULL. It is the loaded file in which dwz has put what the
 * DWARF has in common with that of other programs.
 */
void dwarf_lines_write(Elf *elf, Elf *supplement, const struct line_selection *selection,
                       struct buffer *table);
