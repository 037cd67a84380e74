/*
 * Draws a listing as columns under two lines of headings. The names keep a least width, and the
 * columns that do not fit beside them scroll, so that the sorted one always shows.
 */
#pragma once

#include "cli/top/listing.h"

enum {
	GRID_HEADING_LINES = 2
};

struct grid {
	const struct sheet *sheet;
	const struct listing *listing;
	const struct arrangement *arrangement;
	uint64_t tick;
	/* The lines that it may use, headings included. */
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
