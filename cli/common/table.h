/*
 * Columns that line up, whatever script the text is in. A failed allocation sticks until printing.
 */
#pragma once

#include "lib/base/text.h"

#include <stdio.h>

struct table {
	/*
	 * A letter for each column: l to align it left, r to align it right, s for a left one that
	 * may be shortened in the middle to fit the width, and w for a left one that stays whole,
	 * where a very long cell shifts its own row and does not widen the others.
	 */
	const char *alignment;
	const char *indent;
	/* In columns of the terminal, or 0 where there is none. */
	int width;
	/* Row by row, already printable. */
	struct text_list cells;
	bool failed;
};

void table_deinit(struct table *table);

void table_add(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A cgroup's or a device's. A last space, which padding would hide, is shown as %20. */
void table_add_name(struct table *table, const char *name, bool gone);

/* Several cells, separated by tabs. For headings, not for text from outside. */
void table_add_cells(struct table *table, const char *cells);

/* A bar that is a fraction of this many columns long. Above 0, it always shows. */
void table_add_bar(struct table *table, double fraction, int columns);

/* The terminal's, or $COLUMNS, or 0 where the output goes elsewhere. */
int table_screen_width(void);

/* Leaves out columns with nothing below their heading. */
int table_write(const struct table *table, bool has_heading, FILE *out);

/* The same, to stdout. Returns the exit status. */
int table_print(const struct table *table, bool has_heading);
