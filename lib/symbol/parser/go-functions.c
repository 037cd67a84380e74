#include "lib/symbol/parser/go-functions.h"

#include "lib/symbol/parser/go-table.h"

enum {
	LIST_SIZE_MAX = 128 * 1024 * 1024
};

static bool is_code(Elf *elf, uint64_t start, uint64_t end)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) && start < end &&
		    start >= segment.p_vaddr && end - segment.p_vaddr <= segment.p_memsz)
			return true;
	return false;
}

static bool copy_functions(const struct go_table *table, struct buffer *list)
{
	struct go_function function = {};
	uint64_t first = 0;

	for (size_t i = 0; i < table->n_functions; i++) {
		if (!go_table_function(table, i, &function) || list->length > LIST_SIZE_MAX)
			return false;
		if (i == 0)
			first = function.code.start;
		if (function.code.end > function.code.start && *function.name != '\0') {
			buffer_append(list, (const char *)&function.code, sizeof(function.code));
			symbol_table_append_string(list, function.name, "");
		}
	}
	return !list->failed && is_code(table->elf, first, function.code.end);
}

void go_functions_read(Elf *elf, struct buffer *list)
{
	struct go_table table;

	if (go_table_init(&table, elf) && !copy_functions(&table, list))
		buffer_clear(list);
}

void go_functions_add_symbols(const struct buffer *list, struct symbol_table *table)
{
	struct cursor rest = { .at = (const uint8_t *)list->data, .left = list->length };

	while (rest.left > 0) {
		struct table_symbol symbol = { .is_sized = true };

		symbol.start = cursor_u64(&rest);
		symbol.end = cursor_u64(&rest);
		symbol.name = cursor_sized_string(&rest);
		if (!rest.failed)
			symbol_table_add(table, &symbol);
	}
}
