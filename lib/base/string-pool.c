#include "lib/base/string-pool.h"

#include <stdlib.h>
#include <string.h>

/* The key is a hash, and a number that tells apart the strings that share it. */
struct name {
	struct hash_key key;
	char *bytes;
	size_t length;
};

void string_pool_deinit(struct string_pool *names)
{
	for (size_t i = 0; i < names->rows.count; i++)
		free(((struct name *)hashmap_at(&names->rows, i))->bytes);
	hashmap_deinit(&names->rows);
}

/* Otherwise *ret is the key that the string would get. */
static const char *find(const struct string_pool *names, const uint8_t *bytes, size_t length,
                        struct hash_key *ret)
{
	/* FNV-1a. */
	*ret = (struct hash_key){ UINT64_C(0xcbf29ce484222325), 0 };
	for (size_t i = 0; i < length; i++)
		ret->a = (ret->a ^ bytes[i]) * UINT64_C(0x100000001b3);
	for (const struct name *name; (name = hashmap_get(&names->rows, ret->a, ret->b)); ret->b++)
		if (name->length == length && memcmp(name->bytes, bytes, length) == 0)
			return name->bytes;
	return NULL;
}

const char *string_pool_find(const struct string_pool *names, const char *text)
{
	struct hash_key key;

	return find(names, (const uint8_t *)text, strlen(text), &key);
}

const char *string_pool_intern(struct string_pool *names, const void *bytes, size_t length)
{
	struct hash_key key;
	const char *kept = find(names, bytes, length, &key);

	if (kept)
		return kept;
	if (names->rows.entry_size == 0)
		names->rows = (struct hashmap)HASHMAP_OF(struct name);

	char *copy = calloc(length + 1, 1);
	struct name *name = copy ? hashmap_ensure(&names->rows, key.a, key.b) : NULL;

	if (!name) {
		free(copy);
		return NULL;
	}
	name->bytes = memcpy(copy, bytes, length);
	name->length = length;
	return copy;
}
