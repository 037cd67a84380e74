/*
 * "Did you mean" for event names, of which there are thousands that differ little. The caller sets
 * typed to what the user wrote, and passes every known name to suggestion_list_offer(). The list
 * keeps the few that are most like typed.
 */
#pragma once

#include "lib/base/suggestion.h"

enum {
	SUGGESTION_LIST_MAX = 3
};

struct suggestion_list {
	const char *typed;
	/* Nearest first. */
	struct suggested_name {
		size_t cost;
		char name[SUGGESTION_LENGTH_MAX + 1];
	} names[SUGGESTION_LIST_MAX];
	size_t count;
	char hint[SUGGESTION_LIST_MAX * (SUGGESTION_LENGTH_MAX + 8) + 32];
};

void suggestion_list_offer(struct suggestion_list *list, const char *name);

/* "; did you mean 'A', 'B' or 'C'?" to end a message with, or empty. */
const char *suggestion_list_hint(struct suggestion_list *list);
