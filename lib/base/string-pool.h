/* Strings that are kept once, so that equal ones are one pointer. */
#pragma once

#include "lib/base/hashmap.h"

struct names {
	struct hashmap rows;
};

void names_deinit(struct names *names);

/* The kept copy of the first length bytes, with a NUL after them. NULL without memory. */
const char *names_keep(struct names *names, const void *bytes, size_t length);

/* The kept copy of a string, or NULL if there is none. */
const char *names_find(const struct names *names, const char *text);
