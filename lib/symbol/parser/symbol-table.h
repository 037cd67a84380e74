/* In the helper: the functions of one file, by address, and the answers that they give. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/symbol/parser-protocol.h"

struct table_symbol {
	uint64_t start;
	/* Without is_sized: the most that it can be. It ends where the next one starts. */
	uint64_t end;
	/* Not owned. NULL for one that only ends the one before. */
	const char *name;
	/* Of two at one address, the higher is used. */
	uint32_t rank;
	bool is_sized;
	bool is_plt;
};

/* A failed allocation sticks until symbol_table_sort(). */
struct symbol_table {
	struct table_symbol *symbols;
	size_t count;
	bool failed;
	const struct table_symbol *named_last;
};

void symbol_table_deinit(struct symbol_table *table);
void symbol_table_add(struct symbol_table *table, const struct table_symbol *symbol);
int symbol_table_sort(struct symbol_table *table);

/* Appends the answer, completed with the function at its address. */
void symbol_table_answer(struct symbol_table *table, struct helper_answer answer,
                         struct buffer *out);

void answer_append_text(struct buffer *out, const char *text, const char *suffix);
