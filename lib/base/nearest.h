/* "Did you mean", among thousands of names that differ little: it keeps the nearest few. */
#pragma once

#include "lib/base/suggestion.h"

enum {
	NEAREST_MAX = 3
};

struct nearest {
	const char *typed;
	/* Nearest first. */
	struct nearest_name {
		size_t cost;
		char name[SUGGESTION_LENGTH_MAX + 1];
	} names[NEAREST_MAX];
	size_t count;
	char hint[NEAREST_MAX * (SUGGESTION_LENGTH_MAX + 8) + 32];
};

void nearest_offer(struct nearest *nearest, const char *name);

/* "; did you mean 'A', 'B' or 'C'?" to end a message with, or empty. */
const char *nearest_hint(struct nearest *nearest);
