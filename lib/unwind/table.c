#include "lib/unwind/table.h"

#include <errno.h>
#include <string.h>

static bool has_valid_indexes(const struct unwind_table *table)
{
	const struct unwind_header *header = &table->header;

	if (table->pages[0] != 0 || table->pages[header->n_pages] != header->n_rows)
		return false;
	for (uint32_t i = 0; i < header->n_pages; i++)
		if (table->pages[i + 1] < table->pages[i] ||
		    table->pages[i + 1] - table->pages[i] > UNWIND_PAGE_SIZE)
			return false;
	for (uint32_t i = 0; i < header->n_rows; i++)
		if (UNWIND_ROW_RULE(table->rows[i]) >= header->n_rules)
			return false;
	return header->n_rules > 0 && table->rules[0].kind == UNWIND_NO_RULE;
}

int unwind_table_init(struct unwind_table *table, const void *bytes, size_t size)
{
	struct unwind_table found = {};
	const struct unwind_header *header = &found.header;

	if (size < sizeof(*header) || size > UNWIND_TABLE_SIZE_MAX)
		return -EBADMSG;
	memcpy(&found.header, bytes, sizeof(*header));

	const uint64_t n_words = (uint64_t)header->n_pages + 1 + header->n_rows;

	if (size != sizeof(*header) + n_words * sizeof(uint32_t) +
	                    (uint64_t)header->n_rules * sizeof(struct unwind_rule))
		return -EBADMSG;
	found.pages = (const uint32_t *)((const struct unwind_header *)bytes + 1);
	found.rows = found.pages + header->n_pages + 1;
	found.rules = (const struct unwind_rule *)(found.rows + header->n_rows);
	if (!has_valid_indexes(&found))
		return -EBADMSG;
	*table = found;
	return 0;
}

const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t offset)
{
	if (!unwind_table_covers(table, offset))
		return &table->rules[0];

	const uint32_t *page =
		&table->pages[(offset >> UNWIND_PAGE_BITS) - table->header.first_page];
	uint32_t low = page[0];

	for (uint32_t high = page[1]; low < high;) {
		const uint32_t middle = (low + high) / 2;

		if (UNWIND_ROW_OFFSET(table->rows[middle]) <= offset % UNWIND_PAGE_SIZE)
			low = middle + 1;
		else
			high = middle;
	}
	return &table->rules[low > 0 ? UNWIND_ROW_RULE(table->rows[low - 1]) : 0];
}
