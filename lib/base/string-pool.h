/* Strings that are kept once, so that equal ones are one pointer. */
#pragma once

#include "lib/base/hashmap.h"

struct string_pool {
	struct hashmap rows;
};

void string_pool_deinit(struct string_pool *names);

/* The kept copy of the first length bytes, with a NUL after them. NULL without memory. */
const char *string_pool_intern(struct string_pool *names, const void *bytes, size_t length);

/* The kept copy of a string, or NULL if there is none. */
const char *string_pool_find(const struct string_pool *names, const char *text);
