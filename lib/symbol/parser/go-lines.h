/* Makes a line table from the pclntab of a Go program without DWARF: see line-table.h. */
#pragma once

#include "lib/symbol/parser/go-table.h"
#include "lib/symbol/parser/line-table.h"

void go_lines_write(const struct go_table *go, const struct line_selection *selection,
                    struct buffer *table);
