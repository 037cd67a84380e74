#include "lib/base/string-pool.h"

#include "lib/base/hash.h"

#include <stdlib.h>
#include <string.h>

/* key.a is the string's hash, and key.b numbers the strings that have the same hash. */
struct pooled_string {
	struct hash_key key;
	char *bytes;
	size_t length;
};

void string_pool_deinit(struct string_pool *pool)
{
	for (size_t i = 0; i < pool->strings.count; i++)
		free(((struct pooled_string *)hashmap_at(&pool->strings, i))->bytes);
	hashmap_deinit(&pool->strings);
}

/* The pool's copy, or NULL with *ret set to the key under which the string would be added. */
static const char *find(const struct string_pool *pool, const char *bytes, size_t length,
                        struct hash_key *ret)
{
	*ret = (struct hash_key){ hash_add_text(0, bytes, length), 0 };
	for (const struct pooled_string *string;
	     (string = hashmap_get(&pool->strings, ret->a, ret->b)); ret->b++)
		if (string->length == length && memcmp(string->bytes, bytes, length) == 0)
			return string->bytes;
	return NULL;
}

const char *string_pool_find(const struct string_pool *pool, const char *text)
{
	struct hash_key key;

	return find(pool, text, strlen(text), &key);
}

const char *string_pool_intern(struct string_pool *pool, const void *bytes, size_t length)
{
	struct hash_key key;
	const char *kept = find(pool, bytes, length, &key);

	if (kept)
		return kept;
	if (pool->strings.entry_size == 0)
		pool->strings = (struct hashmap)HASHMAP_OF(struct pooled_string);

	char *copy = calloc(length + 1, 1);
	struct pooled_string *string = copy ? hashmap_ensure(&pool->strings, key.a, key.b) : NULL;

	if (!string) {
		free(copy);
		return NULL;
	}
	string->bytes = memcpy(copy, bytes, length);
	string->length = length;
	return copy;
}
