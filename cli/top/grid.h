/*
 * Draws a row list as columns under two lines of headings. The names keep a minimum width. The
 * columns that do not fit beside them scroll, so that the sort column is always visible.
 */
#pragma once

#include "cli/top/row-list.h"

enum {
	GRID_HEADING_LINES = 2
};

struct grid {
	const struct rate_table *table;
	const struct row_list *rows;
	const struct row_list_options *options;
	uint64_t tick;
	/* The lines of the screen that it may use, headings included. */
	int y;
	int height;
	size_t selected;
};

/* How far it is scrolled. Drawing moves it no more than it must. */
struct grid_scroll {
	size_t first_entry;
	size_t first_column;
};

void grid_draw(const struct grid *grid, struct grid_scroll *scroll);
