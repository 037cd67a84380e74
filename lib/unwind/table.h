/* Checks an unwind table that the symbol parser has sent, and looks up rules in it. */
#pragma once

#include "lib/unwind/table-format.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It points into the table's bytes, and does not own them. */
struct unwind_table {
	struct unwind_header header;
	const uint32_t *pages;
	const uint32_t *rows;
	const struct unwind_rule *rules;
};

/*
 * The bytes must be aligned to 4, and need not be trusted. Fails only with -EBADMSG. In a table
 * that has passed, every index is within its bounds, and no page has more than UNWIND_PAGE_SIZE
 * rows.
 */
int unwind_table_init(struct unwind_table *table, const void *bytes, size_t size);

static inline bool unwind_table_covers(const struct unwind_table *table, uint64_t offset)
{
	return (offset >> UNWIND_PAGE_BITS) - table->header.first_page < table->header.n_pages;
}

/* The rule for an offset in the file. Never NULL. */
const struct unwind_rule *unwind_table_find(const struct unwind_table *table, uint64_t offset);
