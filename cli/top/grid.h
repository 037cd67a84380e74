/*
 * Draws a row list as columns under two lines of headings. The column of names keeps a minimum
 * width. If the other columns do not all fit beside it, they scroll sideways, so that the sort
 * column is always visible.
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

/*
 * The grid's scroll position. grid_draw() changes it only as much as is needed to keep the selected
 * row and the sort column in view.
 */
struct grid_scroll {
	size_t first_entry;
	size_t first_column;
};

void grid_draw(const struct grid *grid, struct grid_scroll *scroll);
