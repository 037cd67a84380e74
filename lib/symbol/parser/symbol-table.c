#include "lib/symbol/parser/symbol-table.h"

#include "lib/base/array.h"
#include "lib/base/bisect.h"
#include "lib/base/cleanup.h"
#include "lib/base/sort.h"

#include <libiberty/demangle.h>

enum {
	/* A symbol is still found if up to this many others lie inside it, before the address. */
	NESTED_MAX = 16
};

void symbol_table_deinit(struct symbol_table *table)
{
	free(table->symbols);
}

void symbol_table_add(struct symbol_table *table, const struct table_symbol *symbol)
{
	struct table_symbol *slot = ARRAY_APPEND(table->symbols, table->count);

	if (slot)
		*slot = *symbol;
	else
		table->failed = true;
}

/* Of the symbols that start where this one does, the first with the highest rank. */
static const struct table_symbol *best_alias(const struct table_symbol *symbol,
                                             const struct table_symbol *end)
{
	const struct table_symbol *best = symbol;

	for (; symbol < end && symbol->start == best->start; symbol++)
		if (symbol->rank > best->rank)
			best = symbol;
	return best;
}

int symbol_table_sort(struct symbol_table *table)
{
	if (table->failed || sort_by_key(table->symbols, table->count, sizeof(*table->symbols)) < 0)
		return -ENOMEM;
	if (table->count == 0)
		return 0;

	const struct table_symbol *end = table->symbols + table->count;
	struct table_symbol *last = table->symbols;
	uint64_t start = last->start;

	*last = *best_alias(last, end);
	for (const struct table_symbol *alias = last + 1; alias < end; alias++) {
		if (alias->start == start)
			continue;
		start = alias->start;

		const struct table_symbol *next = best_alias(alias, end);

		/* A symbol without a size inside one that has a size is only a label. */
		if (last->is_sized && !next->is_sized && next->start < last->end)
			continue;
		if (!last->is_sized)
			last->end = MIN(last->end, next->start);
		*++last = *next;
	}
	table->count = (size_t)(last - table->symbols) + 1;
	return 0;
}

const struct table_symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const size_t above =
		bisect_above(table->symbols, table->count, sizeof(*table->symbols), address);

	for (size_t back = 1; back <= MIN(above, NESTED_MAX); back++)
		if (address < table->symbols[above - back].end)
			return &table->symbols[above - back];
	return NULL;
}

void symbol_table_append_string(struct buffer *out, const char *text, const char *suffix)
{
	const size_t length = strnlen(text, PARSER_TEXT_MAX);
	const uint32_t size = (uint32_t)(length + strlen(suffix) + 1);

	buffer_append(out, (const char *)&size, sizeof(size));
	buffer_append(out, text, length);
	buffer_append(out, suffix, strlen(suffix) + 1);
}

void symbol_table_append_names(struct buffer *out, const char *name, const char *suffix)
{
	/*
	 * Without parameters, as perf shows them, and with. DMGL_AUTO also covers Rust's two
	 * schemes.
	 */
	static const int styles[] = { DMGL_AUTO, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI };

	symbol_table_append_string(out, name, suffix);
	for (size_t i = 0; i < ARRAY_SIZE(styles); i++) {
		_cleanup_free_ char *demangled =
			*name == '_' ? cplus_demangle(name, styles[i]) : NULL;

		symbol_table_append_string(out, demangled ? demangled : name, suffix);
	}
}

void symbol_table_append_symbol(struct symbol_table *table, const struct table_symbol *symbol,
                                struct parser_result result, struct buffer *out)
{
	const bool is_named = symbol && symbol->name;
	const bool is_new = is_named && symbol != table->last_sent;

	if (is_named) {
		result.symbol_address = symbol->start;
		result.flags |= is_new ? RESULT_NEW_SYMBOL : RESULT_SAME_SYMBOL;
		table->last_sent = symbol;
	}
	buffer_append(out, (const char *)&result, sizeof(result));
	if (is_new)
		symbol_table_append_names(out, symbol->name, symbol->is_plt ? "@plt" : "");
}

void symbol_table_append_result(struct symbol_table *table, struct parser_result result,
                                struct buffer *out)
{
	symbol_table_append_symbol(table, symbol_table_find(table, result.address), result, out);
}
