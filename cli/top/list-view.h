/*
 * top's main view: one rate table at a time, with the user's sort order, filter and selection.
 * These are kept by name, so they survive a reload and a restart of the daemon.
 */
#pragma once

#include "cli/top/grid.h"
#include "cli/top/model.h"
#include "lib/base/buffer.h"

struct list_view {
	const struct model *model;
	/* It shows the history, so there are keys to move through time, and none to pause. */
	bool is_past;
	/* The caller could read nothing when top began. */
	bool has_no_access;

	/* The table to show. profile is NULL until one has been shown. */
	char *profile;
	bool of_devices;
	/* The column to sort by, or NULL for the default. */
	char *sort;
	bool by_name;
	char filter[FILTER_LENGTH_MAX + 1];
	bool is_typing;
	struct text_list folded;
	/*
	 * The selection follows the row of this name. If the name is NULL, the selection stays on
	 * the same line.
	 */
	char *followed;
	size_t selected;
	struct grid_scroll scroll;

	/* Set by list_view_update(). table is NULL while the model is empty. */
	const struct rate_table *table;
	struct row_list_options options;
	struct row_list rows;
};

void list_view_deinit(struct list_view *view);

/* Must be called after every change of the model. */
int list_view_update(struct list_view *view);

/* Sorts by this column, and switches to the first table that has it. */
int list_view_sort_by(struct list_view *view, const char *name);

int list_view_handle_key(struct list_view *view, int key);

/* NULL if nothing is listed. */
const struct row_list_entry *list_view_selection(const struct list_view *view);

/* Draws all but the first line of the screen. */
void list_view_draw(struct list_view *view);

/* Appends this view's part of the title line, such as "3 cgroups of profile default". */
void list_view_summarize(const struct list_view *view, struct buffer *out);
