/* The symbols of one file, sorted by address, and the parser_result for an address in them. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/symbol/parser-protocol.h"

struct table_symbol {
	uint64_t start;
	/* Without is_sized this is an upper bound, and the symbol ends where the next starts. */
	uint64_t end;
	/* Not owned. NULL for an entry that only ends the previous symbol. */
	const char *name;
	/* Of several symbols at one address, the one with the highest rank is used. */
	uint32_t rank;
	bool is_sized;
	bool is_plt;
};

/* A failed allocation sets failed, and symbol_table_sort() reports it. */
struct symbol_table {
	struct table_symbol *symbols;
	size_t count;
	bool failed;
	const struct table_symbol *last_sent;
};

void symbol_table_deinit(struct symbol_table *table);
void symbol_table_add(struct symbol_table *table, const struct table_symbol *symbol);
int symbol_table_sort(struct symbol_table *table);

/* NULL if no symbol has the address. The table must be sorted. */
const struct table_symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);

/* Looks up the symbol at result.address, and appends the result and any new names to the reply. */
void symbol_table_append_result(struct symbol_table *table, struct parser_result result,
                                struct buffer *out);

/* The same for a symbol of the table that the caller has chosen, or NULL. */
void symbol_table_append_symbol(struct symbol_table *table, const struct table_symbol *symbol,
                                struct parser_result result, struct buffer *out);

/* Appends a string in the form that follows a struct parser_result. */
void symbol_table_append_string(struct buffer *out, const char *text, const char *suffix);

/* Appends three such strings: the name as it is, demangled, and demangled with parameters. */
void symbol_table_append_names(struct buffer *out, const char *name, const char *suffix);
