#include "lib/history/bytes-table.h"

#include "lib/base/hash.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void bytes_table_deinit(struct bytes_table *table)
{
	for (size_t i = 0; i < table->entries.count; i++)
		free(bytes_table_at(table, i)->bytes);
	hashmap_deinit(&table->entries);
}

int bytes_table_add(struct bytes_table *table, const void *bytes, size_t size)
{
	const uint64_t hash = hash_add_text(size, bytes, size);
	struct bytes_entry *entry = NULL;
	uint64_t n_collisions = 0;

	table->entries.entry_size = sizeof(*entry);
	table->entries.min_slots = 16;
	for (; (entry = hashmap_get(&table->entries, hash, n_collisions)); n_collisions++)
		if (entry->size == size && memcmp(entry->bytes, bytes, size) == 0)
			return (int)hashmap_index(&table->entries, entry);

	uint8_t *copy = calloc(size + 1, 1);

	entry = copy ? hashmap_ensure(&table->entries, hash, n_collisions) : NULL;
	if (!entry) {
		free(copy);
		return -ENOMEM;
	}
	entry->bytes = memcpy(copy, bytes, size);
	entry->size = size;
	return (int)hashmap_index(&table->entries, entry);
}
