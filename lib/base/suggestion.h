/*
 * Builds a "did you mean" hint. The caller sets typed to what the user wrote, and passes every
 * known name to suggestion_offer(). hint then names the one with the least edit distance, if that
 * is small enough for a typo.
 */
#pragma once

#include "lib/base/text.h"

enum {
	SUGGESTION_LENGTH_MAX = 96
};

struct suggestion {
	const char *typed;
	size_t distance;
	/* "; did you mean 'NAME'?" to end a message with, or empty. */
	char hint[SUGGESTION_LENGTH_MAX + 32];
};

void suggestion_offer(struct suggestion *suggestion, const char *name);
void suggestion_offer_all(struct suggestion *suggestion, const struct text_list *names);
