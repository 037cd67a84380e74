/* Byte strings, each kept once and numbered from 0 in the order in which they came. */
#pragma once

#include "lib/base/hashmap.h"

struct bytes_entry {
	struct hash_key key;
	/* They do not move, and have a NUL after them. */
	uint8_t *bytes;
	size_t size;
	/* For the table's owner, who must free it. */
	void *decoded;
};

/* One that is all zero is empty. */
struct bytes_table {
	struct hashmap entries;
};

void bytes_table_deinit(struct bytes_table *table);

/* The string's number, or -ENOMEM. */
int bytes_table_add(struct bytes_table *table, const void *bytes, size_t size);

static inline struct bytes_entry *bytes_table_at(const struct bytes_table *table, size_t number)
{
	return hashmap_at(&table->entries, number);
}
