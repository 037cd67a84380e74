/*
 * A text table whose columns line up, also with wide characters. Cells are added row by row, and
 * are escaped for the terminal. A failed allocation is remembered, and makes printing fail.
 */
#pragma once

#include "lib/base/text.h"

#include <stdio.h>

struct table {
	/*
	 * A letter for each column. 'l' aligns it left, and 'r' right. 's' aligns it left, and
	 * shortens cells in the middle to fit the width. 'w' aligns it left and keeps cells whole:
	 * a very long cell shifts the rest of its own row, and does not widen the column.
	 */
	const char *alignment;
	const char *indent;
	/* The width to fit, in columns of the terminal, or 0 for no limit. */
	int width;
	/* Row by row, already escaped. */
	struct text_list cells;
	/* Footnotes, one for each cause. Cells refer to them by number. notes_max is 0 for no
	 * limit. */
	struct text_list notes;
	size_t notes_max;
	size_t n_notes_printed;
	bool failed;
};

void table_deinit(struct table *table);

/* Empties it for more rows. The footnotes keep their numbers, and are not printed again. */
void table_clear(struct table *table);

void table_add(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Two cells: the label, and the formatted text. */
#define table_add_pair(table, label, ...) \
	(table_add(table, "%s", label), table_add(table, __VA_ARGS__))

/* Adds "TEXT [N]", where N is the number of the footnote. If note is NULL, adds only TEXT. */
void table_add_with_note(struct table *table, const char *text, const char *note);

/* The name of a cgroup or a device. A trailing space, which padding would hide, becomes %20. */
void table_add_name(struct table *table, const char *name, bool gone);

/* Several cells, separated by tabs. For headings, not for text from outside. */
void table_add_cells(struct table *table, const char *cells);

/* A bar whose length is that fraction of columns. Any fraction above 0 is visible. */
void table_add_bar(struct table *table, double fraction, int columns);

/* $COLUMNS, or else the terminal's width, or 0 if stdout is no terminal. */
int table_screen_width(void);

/* Leaves out columns with nothing below their heading. */
int table_write(const struct table *table, bool has_heading, FILE *out);

/* The same, to stdout. Returns the exit status. */
int table_print(const struct table *table, bool has_heading);

static inline bool table_has_new_notes(const struct table *table)
{
	return table->n_notes_printed < table->notes.count;
}

/* Prints the footnotes that have not been printed to stdout, a line for each. */
void table_print_notes(struct table *table);
