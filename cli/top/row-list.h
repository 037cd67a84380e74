/*
 * The rows of a rate table in the order in which they are shown: filtered, sorted, and flat or as a
 * tree. It points into the table, so it must be rebuilt whenever that changes.
 */
#pragma once

#include "cli/top/rate-table.h"
#include "lib/base/text.h"

enum {
	FILTER_LENGTH_MAX = 255
};

struct row_list_options {
	/* The column to sort by, or NULL to sort by name. */
	const struct rate_column *column;
	bool reversed;
	bool as_tree;
	/* Words that must all be in the path or the label. A word may be a glob, and !WORD must be
	 * absent. */
	const char *filter;
	/* The paths whose descendants a tree hides. */
	const struct text_list *folded;
};

struct row_list_entry {
	/* NULL for a cgroup that is not counted, and is in a tree only as an ancestor. */
	const struct rate_row *row;
	/* Its path is the first length bytes. Those before start are the path of its parent. */
	const char *path;
	size_t start;
	size_t length;
	/* The number of descendants that are hidden because the entry is folded. */
	size_t n_hidden;
	bool has_children;
	unsigned depth;
	/* Bit N is set if the ancestor at depth N, or this entry itself, has a later sibling. */
	uint64_t continues;
};

struct row_list {
	struct row_list_entry *entries;
	size_t count;
	/* The rows that passed the filter. */
	size_t n_matches;
};

void row_list_deinit(struct row_list *rows);

/* Replaces the previous entries. */
int row_list_build(struct row_list *rows, const struct rate_table *table,
                   const struct row_list_options *options);

/*
 * What the entry is shown as in the list, if not as its part of the path: its row's label, without
 * the "pod:" or "container:" for which there is no room. Otherwise NULL.
 */
const char *row_list_entry_label(const struct row_list_entry *entry);

bool row_list_entry_is(const struct row_list_entry *entry, const char *path);
