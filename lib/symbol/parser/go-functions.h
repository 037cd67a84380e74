/*
 * The names of a stripped Go program's functions, from its pclntab: see go-table.h.
 *
 * They are copied into a list, a small part of the table's size, which extracts hold too. For each
 * function it has the start and end addresses as uint64_t, and a string with its uint32_t size.
 */
#pragma once

#include "lib/symbol/parser/symbol-table.h"

#include <libelf.h>

/* Fills an empty list. It stays empty if the file has no such table, or one with any fault. */
void go_functions_read(Elf *elf, struct buffer *list);

/* The list need not be trusted, and must outlive the table. */
void go_functions_add_symbols(const struct buffer *list, struct symbol_table *table);
