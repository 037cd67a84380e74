/* Interned strings: the pool owns one copy of each, so equal strings are equal pointers. */
#pragma once

#include "lib/base/hashmap.h"

struct string_pool {
	struct hashmap strings;
};

void string_pool_deinit(struct string_pool *pool);

/* The pool's copy of the first length bytes, with a NUL after them. NULL without memory. */
const char *string_pool_intern(struct string_pool *pool, const void *bytes, size_t length);

/* The pool's copy of a string, or NULL if there is none. */
const char *string_pool_find(const struct string_pool *pool, const char *text);
