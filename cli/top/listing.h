/*
 * The rows of a sheet in the order in which they are shown: filtered, sorted, and flat or as a
 * tree. It points into the sheet, so it is made again whenever that changes.
 */
#pragma once

#include "cli/top/sheet.h"
#include "lib/base/text.h"

enum {
	FILTER_LENGTH_MAX = 255
};

struct arrangement {
	/* NULL to go by name. */
	const struct column *column;
	bool reversed;
	bool as_tree;
	/* Words that a name must all hold. One may be a glob, and !WORD must not be there. */
	const char *filter;
	/* The paths whose descendants a tree hides. */
	const struct text_list *folded;
};

struct entry {
	/* NULL for a cgroup that is not counted, and stands in a tree for its descendants' sake. */
	const struct row *row;
	/* Its name is the first length bytes, of which those before start are its parent's. */
	const char *path;
	size_t start;
	size_t length;
	/* Descendants that are folded away. */
	size_t n_hidden;
	bool has_children;
	unsigned depth;
	/* Bit N: the ancestor at depth N, or this entry itself, has siblings further down. */
	uint64_t continues;
};

struct listing {
	struct entry *entries;
	size_t count;
	/* The rows that passed the filter. */
	size_t n_matches;
};

void listing_deinit(struct listing *listing);

/* Replaces what it held. */
int listing_make(struct listing *listing, const struct sheet *sheet,
                 const struct arrangement *arrangement);

bool entry_is(const struct entry *entry, const char *path);
