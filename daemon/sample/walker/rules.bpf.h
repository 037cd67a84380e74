/*
 * Looks up a rule in a table, as unwind_table_find() does. The daemon has checked the table, but
 * may unload it at any moment, so every read can fail.
 */
#pragma once

#include "daemon/sample/walker/maps.bpf.h"

enum {
	HEADER_WORDS = sizeof(struct unwind_header) / sizeof(__u32),
	RULE_WORDS = sizeof(struct unwind_rule) / sizeof(__u32)
};

/* Negative if it is not loaded. */
VERIFIED_ONCE __s64 table_word(__u32 table, __u32 position)
{
	const struct walker_chunk_key key = { table, position / WALKER_CHUNK_WORDS };
	const struct walker_chunk *chunk = bpf_map_lookup_elem(&chunks, &key);

	if (!chunk)
		return -1;
	return chunk->words[AT_MOST(position % WALKER_CHUNK_WORDS, WALKER_CHUNK_WORDS - 1)];
}

/* The index of the rule for an offset in the file. Negative if the table is not loaded. */
static __always_inline __s64 find_rule_index(const struct walker_binding *binding, __u64 offset)
{
	const __u64 page = (offset >> UNWIND_PAGE_BITS) - binding->first_page;
	const __u32 rows = HEADER_WORDS + binding->n_pages + 1;

	if (page >= binding->n_pages)
		return 0;

	__s64 low = table_word(binding->table, HEADER_WORDS + (__u32)page);
	__s64 high = table_word(binding->table, HEADER_WORDS + (__u32)page + 1);

	if ((low | high) < 0)
		return -1;
	for (int step = 0; step <= UNWIND_PAGE_BITS && low < high; step++) {
		const __s64 middle = (low + high) >> 1;
		const __s64 row = table_word(binding->table, rows + (__u32)middle);

		if (row < 0)
			return -1;
		if (UNWIND_ROW_OFFSET((__u64)row) <= offset % UNWIND_PAGE_SIZE)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return 0;

	const __s64 row = table_word(binding->table, rows + (__u32)low - 1);

	return row < 0 ? row : UNWIND_ROW_RULE(row);
}

/* Sets walk->rule for an offset in the file of walk->code. False if the table is not loaded. */
VERIFIED_ONCE int read_rule(struct walk *walk, __u64 offset)
{
	if (!walk)
		return false;

	const struct walker_binding *binding = &walk->code.binding;
	const __s64 index = find_rule_index(binding, offset);
	const __u32 rules = HEADER_WORDS + binding->n_pages + 1 + binding->n_rows;
	__u32 words[RULE_WORDS];

	if (index < 0)
		return false;
	for (__u32 i = 0; i < RULE_WORDS; i++) {
		const __s64 word =
			table_word(binding->table, rules + (__u32)index * RULE_WORDS + i);

		if (word < 0)
			return false;
		words[i] = (__u32)word;
	}
	__builtin_memcpy(&walk->rule, words, sizeof(words));
	return true;
}

/* The same through a cache, since most return addresses come again and again. */
static __always_inline bool find_rule(struct walk *walk, __u64 offset)
{
	const __u32 table = walk->code.binding.table;
	const __u64 hash = (offset + table) * 0x9e3779b97f4a7c15 >> 32;
	const __u32 key = (__u32)(walk->program * CACHED_RULES + hash % CACHED_RULES);
	struct cached_rule *cached = table != 0 ? bpf_map_lookup_elem(&cached_rules, &key) : NULL;

	if (!cached) {
		walk->rule = (struct unwind_rule){};
		return true;
	}
	if (cached->table == table && cached->offset == offset) {
		walk->rule = cached->rule;
		return true;
	}
	if (!read_rule(walk, offset))
		return false;
	*cached = (struct cached_rule){ offset, table, walk->rule };
	return true;
}
