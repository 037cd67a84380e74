#include "lib/symbol/parser/dwarf-lines.h"

#include <dwarf.h>

enum {
	/* libdw keeps every line that it has decoded, so the DWARF is reopened after this many. */
	DECODED_ROWS_MAX = 256 * 1024,
	NESTING_MAX = 256
};

/* One compilation unit that is being converted. */
struct dwarf_unit {
	const struct line_selection *selection;
	struct line_unit out;
	/* NULL without lines. */
	Dwarf_Files *files;
};

/* Where a DIE is in the tree of its unit. */
struct die_scope {
	size_t depth;
	bool is_in_function;
	/* The function has code, and is neither abstract nor dropped by the linker. */
	bool has_code;
};

bool dwarf_lines_load(Elf *elf, bool with_lines, struct inflated_sections *inflated)
{
	static const char *const sections[] = {
		".debug_line",        ".debug_info", ".debug_abbrev", ".debug_line_str",
		".debug_str",         ".debug_addr", ".debug_ranges", ".debug_rnglists",
		".debug_str_offsets", NULL,
	};
	const char *const *needed = with_lines ? sections : sections + 1;

	for (const char *const *name = needed; *name; name++)
		inflated_sections_add(inflated, elf, *name);

	_cleanup_(dwarf_endp) Dwarf *dwarf = elf_open_dwarf(elf, needed);

	return dwarf != NULL;
}

/* A unit's own ranges are used, since clang writes no .debug_aranges. */
static bool next_range(Dwarf_Die *die, ptrdiff_t *next, Dwarf_Addr *base, struct code_range *ret)
{
	/* A linker moves the ranges of the code that it drops to 0. */
	while ((*next = dwarf_ranges(die, *next, base, &ret->start, &ret->end)) > 0)
		if (ret->start > 0 && ret->start < ret->end)
			return true;
	return false;
}

static void add_rows(struct line_unit *out, Dwarf_Lines *lines, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *line = dwarf_onesrcline(lines, i);
		Dwarf_Addr address = 0;
		Dwarf_Addr following = 0;
		bool is_end = true;
		int number = 0;

		/* Of several lines at one address, the last applies. */
		if (dwarf_lineaddr(line, &address) < 0 ||
		    (i + 1 < count &&
		     dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &following) == 0 &&
		     following == address))
			continue;
		if (dwarf_lineendsequence(line, &is_end) == 0 && !is_end &&
		    dwarf_lineno(line, &number) == 0 && number > 0)
			line_unit_add_row(out, address, dwarf_linesrc(line, NULL, NULL),
			                  (uint32_t)number);
		else
			line_unit_add_row(out, address, NULL, 0);
	}
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static struct inlined_call read_call(const struct dwarf_unit *unit, Dwarf_Die *die)
{
	struct inlined_call call = { .function = string_of(die, DW_AT_linkage_name) };
	Dwarf_Attribute attribute;
	Dwarf_Word file = 0;
	Dwarf_Word line = 0;

	if (!call.function)
		call.function =
			string_of(die, DW_AT_MIPS_linkage_name) ?: string_of(die, DW_AT_name);
	if (unit->files &&
	    dwarf_formudata(dwarf_attr(die, DW_AT_call_file, &attribute), &file) == 0 &&
	    dwarf_formudata(dwarf_attr(die, DW_AT_call_line, &attribute), &line) == 0) {
		call.source = dwarf_filesrc(unit->files, file, NULL, NULL);
		call.line = (uint32_t)line;
	}
	return call;
}

/* Returns whether any of its code is wanted. */
static bool add_call(struct dwarf_unit *unit, Dwarf_Die *die)
{
	struct inlined_call call = {};
	struct code_range range;
	Dwarf_Addr base = 0;
	bool is_wanted = false;

	for (ptrdiff_t next = 0; next_range(die, &next, &base, &range);) {
		if (!line_selection_wants(unit->selection, range))
			continue;
		if (!is_wanted)
			call = read_call(unit, die);
		is_wanted = true;
		if (call.function)
			line_unit_add_call(&unit->out, range, &call);
	}
	return is_wanted;
}

/* Adds the DIE if it is an inlined call. Returns whether its children can have any. */
static bool enter_die(struct dwarf_unit *unit, Dwarf_Die *die, struct die_scope *scope)
{
	struct code_range range;

	switch (dwarf_tag(die)) {
	case DW_TAG_subprogram:
		scope->is_in_function = true;
		scope->has_code = next_range(die, &(ptrdiff_t){ 0 }, &(Dwarf_Addr){ 0 }, &range);
		return true;
	case DW_TAG_inlined_subroutine:
		return scope->has_code && add_call(unit, die);
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
		/* GCC puts the code of a lambda into its class. */
		return scope->is_in_function;
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
		return true;
	default:
		return false;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): NESTING_MAX bounds it. */
static void add_calls_below(struct dwarf_unit *unit, Dwarf_Die *parent, struct die_scope outer)
{
	Dwarf_Die die;

	if (++outer.depth > NESTING_MAX || dwarf_child(parent, &die) != 0)
		return;
	do {
		struct die_scope scope = outer;

		if (enter_die(unit, &die, &scope))
			add_calls_below(unit, &die, scope);
	} while (dwarf_siblingof(&die, &die) == 0);
}

/* Returns how many lines libdw had to decode. */
static size_t write_unit(Dwarf_Die *die, const struct line_selection *selection,
                         struct buffer *table)
{
	struct dwarf_unit unit = { .selection = selection };
	Dwarf_Lines *lines = NULL;
	Dwarf_Addr base = 0;
	struct code_range range;
	size_t count = 0;

	for (ptrdiff_t next = 0; next_range(die, &next, &base, &range);)
		if (line_selection_wants(selection, range))
			line_unit_add_range(&unit.out, range);

	const bool is_wanted = unit.out.ranges.length > 0;

	if (is_wanted && selection->with_lines && dwarf_getsrclines(die, &lines, &count) == 0) {
		add_rows(&unit.out, lines, count);
		dwarf_getsrcfiles(die, &unit.files, NULL);
	}
	if (is_wanted && selection->with_calls)
		add_calls_below(&unit, die, (struct die_scope){});
	line_unit_end(&unit.out, table);
	return count;
}

/* Continues from the unit at that offset. Returns false after the last unit. */
static bool write_some_units(Dwarf *dwarf, const struct line_selection *selection,
                             Dwarf_Off *offset, struct buffer *table)
{
	for (size_t n_decoded = 0; n_decoded < DECODED_ROWS_MAX;) {
		size_t header_size = 0;
		Dwarf_Off next = 0;
		Dwarf_Die unit;

		if (table->failed ||
		    dwarf_nextcu(dwarf, *offset, &next, &header_size, NULL, NULL, NULL) != 0)
			return false;
		if (dwarf_offdie(dwarf, *offset + header_size, &unit))
			n_decoded += write_unit(&unit, selection, table);
		*offset = next;
	}
	return true;
}

void dwarf_lines_write(Elf *elf, Elf *supplement, const struct line_selection *selection,
                       struct buffer *table)
{
	_cleanup_(dwarf_endp) Dwarf *shared =
		supplement ? dwarf_begin_elf(supplement, DWARF_C_READ, NULL) : NULL;
	Dwarf_Off offset = 0;

	for (bool more = true; more;) {
		Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

		/* DWARF that has opened once can fail only for lack of memory. */
		table->failed |= !dwarf && offset > 0;
		if (dwarf && shared)
			dwarf_setalt(dwarf, shared);
		more = dwarf && write_some_units(dwarf, selection, &offset, table);
		dwarf_end(dwarf);
	}
}
