/*
 * The main view: one sheet at a time, and what the user has chosen in it. Choices are kept by name,
 * so they outlast a reload and a restart of the daemon.
 */
#pragma once

#include "cli/top/grid.h"
#include "cli/top/model.h"
#include "lib/base/buffer.h"

struct browser {
	const struct board *board;

	/* NULL before any sheet was shown. */
	char *profile;
	bool of_devices;
	/* NULL for the default column. */
	char *sort;
	bool by_name;
	char filter[FILTER_LENGTH_MAX + 1];
	bool is_typing;
	struct text_list folded;
	/* The selection follows this name. Without one it stays on its line. */
	char *followed;
	size_t selected;
	struct grid_scroll scroll;

	/* Made by browser_update(). sheet is NULL while the board is empty. */
	const struct sheet *sheet;
	struct arrangement arrangement;
	struct listing listing;
};

void browser_deinit(struct browser *browser);

/* Due after every change of the board. */
int browser_update(struct browser *browser);

/* Turns to the first sheet that has this column. */
int browser_sort_by(struct browser *browser, const char *name);

int browser_press(struct browser *browser, int key);

/* NULL if nothing is listed. */
const struct entry *browser_selection(const struct browser *browser);

/* All but the first line. */
void browser_draw(struct browser *browser);

/* What the first line says of it. */
void browser_summarize(const struct browser *browser, struct buffer *out);
