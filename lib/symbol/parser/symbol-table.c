#include "lib/symbol/parser/symbol-table.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"

#include <libiberty/demangle.h>

enum {
	/* How many functions may lie inside another one, before an address in it gets no name. */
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

static int compare_symbols(const void *left, const void *right)
{
	const struct table_symbol *a = left;
	const struct table_symbol *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->rank < b->rank) - (a->rank > b->rank);
}

int symbol_table_sort(struct symbol_table *table)
{
	struct table_symbol *last = NULL;

	if (table->failed)
		return -ENOMEM;
	if (table->count == 0)
		return 0;
	qsort(table->symbols, table->count, sizeof(*table->symbols), compare_symbols);

	last = table->symbols;
	for (const struct table_symbol *next = last + 1; next < table->symbols + table->count;
	     next++) {
		const bool is_label = last->is_sized && !next->is_sized && next->start < last->end;

		if (next->start == last->start || is_label)
			continue;
		if (!last->is_sized)
			last->end = MIN(last->end, next->start);
		*++last = *next;
	}
	table->count = (size_t)(last - table->symbols) + 1;
	return 0;
}

static const struct table_symbol *find(const struct symbol_table *table, uint64_t address)
{
	size_t above = 0;

	for (size_t high = table->count; above < high;) {
		const size_t middle = (above + high) / 2;

		if (table->symbols[middle].start <= address)
			above = middle + 1;
		else
			high = middle;
	}
	for (size_t back = 1; back <= MIN(above, NESTED_MAX); back++)
		if (address < table->symbols[above - back].end)
			return &table->symbols[above - back];
	return NULL;
}

void answer_append_text(struct buffer *out, const char *text, const char *suffix)
{
	const size_t length = strnlen(text, HELPER_TEXT_MAX);
	const uint32_t size = (uint32_t)(length + strlen(suffix) + 1);

	buffer_append(out, (const char *)&size, sizeof(size));
	buffer_append(out, text, length);
	buffer_append(out, suffix, strlen(suffix) + 1);
}

static void append_names(const struct table_symbol *symbol, struct buffer *out)
{
	/* Without parameters, as perf shows them, and with. This also knows Rust's two schemes. */
	static const int styles[] = { DMGL_AUTO, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI };
	const char *suffix = symbol->is_plt ? "@plt" : "";

	answer_append_text(out, symbol->name, suffix);
	for (size_t i = 0; i < ARRAY_SIZE(styles); i++) {
		_cleanup_free_ char *demangled =
			*symbol->name == '_' ? cplus_demangle(symbol->name, styles[i]) : NULL;

		answer_append_text(out, demangled ? demangled : symbol->name, suffix);
	}
}

void symbol_table_answer(struct symbol_table *table, struct helper_answer answer,
                         struct buffer *out)
{
	const struct table_symbol *symbol = find(table, answer.address);
	const bool is_named = symbol && symbol->name;
	const bool is_new = is_named && symbol != table->named_last;

	if (is_named) {
		answer.function_address = symbol->start;
		answer.flags |= is_new ? ANSWER_NEW_FUNCTION : ANSWER_SAME_FUNCTION;
		table->named_last = symbol;
	}
	buffer_append(out, (const char *)&answer, sizeof(answer));
	if (is_new)
		append_names(symbol, out);
}
