/*
 * Columns that line up, whatever script the text is in. A failed allocation sticks until printing.
 */
#pragma once

#include "base/text.h"

struct table {
	/* A letter for each column: l to align it left, r to align it right. */
	const char *alignment;
	const char *indent;
	/* Row by row, already printable. */
	struct text_list cells;
	bool failed;
};

void table_deinit(struct table *table);

void table_add(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Several cells, separated by tabs. For headings, not for text from outside. */
void table_add_cells(struct table *table, const char *cells);

/* Leaves out columns with nothing below their heading. Returns the exit status. */
int table_print(const struct table *table, bool has_heading);
