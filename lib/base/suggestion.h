/* "Did you mean": offer every known name, and keep the nearest if it is near enough. */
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
