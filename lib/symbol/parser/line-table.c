#include "lib/symbol/parser/line-table.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/hashmap.h"
#include "lib/sample/cursor.h"
#include "lib/symbol/bisect.h"

enum {
	/* libdw keeps every line that it has decoded, so the DWARF is reopened after this many. */
	DECODED_ROWS_MAX = 256 * 1024
};

struct unit_header {
	uint64_t n_ranges;
	uint64_t n_rows;
	uint64_t names_size;
};

struct unit_range {
	uint64_t start;
	uint64_t end;
};

/*
 * A row applies from its address up to the next row's. In the table, each member is stored as the
 * difference from the previous row.
 */
struct line_row {
	uint64_t address;
	/* 0 where there is no code, or no line for it. */
	uint32_t number;
	/* The offset of its source file's name in the unit's names. */
	uint32_t name;
};

/* A unit's own ranges are used, since clang writes no .debug_aranges. */
static bool next_range(Dwarf_Die *unit, ptrdiff_t *next, Dwarf_Addr *base, struct unit_range *ret)
{
	/* A linker moves the ranges of the code that it drops to 0. */
	while ((*next = dwarf_ranges(unit, *next, base, &ret->start, &ret->end)) > 0)
		if (ret->start > 0)
			return true;
	return false;
}

static void read_dwarf_line(Dwarf_Line *line, struct srcline *ret)
{
	int number = 0;

	if (!line || dwarf_lineno(line, &number) < 0 || number <= 0)
		return;
	ret->source = dwarf_linesrc(line, NULL, NULL);
	ret->number = (uint32_t)number;
}

void line_table_find_in_dwarf(Dwarf *dwarf, struct srcline *wanted, size_t count)
{
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		Dwarf_Addr base = 0;
		struct unit_range range;

		for (ptrdiff_t next = 0; next_range(&die, &next, &base, &range);)
			for (size_t i = bisect_from(wanted, count, sizeof(*wanted), range.start);
			     i < count && wanted[i].address < range.end; i++)
				if (!wanted[i].source)
					read_dwarf_line(dwarf_getsrc_die(&die, wanted[i].address),
					                &wanted[i]);
	}
}

/* The names of one unit's source files, each once. */
struct source_names {
	struct buffer text;
	struct hashmap offsets;
};

/* The key is libdw's pointer to the name. */
struct source_name_entry {
	struct hash_key key;
	uint32_t offset;
};

/* Returns the name's offset in the text. */
static uint32_t source_names_add(struct source_names *names, const char *source)
{
	const size_t n_known = names->offsets.count;
	struct source_name_entry *entry = hashmap_ensure(&names->offsets, (uintptr_t)source, 0);

	if (!entry) {
		names->text.failed = true;
		return 0;
	}
	if (names->offsets.count > n_known) {
		entry->offset = (uint32_t)names->text.length;
		buffer_append(&names->text, source, strlen(source) + 1);
	}
	return entry->offset;
}

static uint64_t write_rows(Dwarf_Lines *lines, size_t count, struct source_names *names,
                           struct buffer *out)
{
	struct line_row last = {};
	uint64_t n_rows = 0;

	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *line = dwarf_onesrcline(lines, i);
		struct srcline found = {};
		Dwarf_Addr following = 0;
		bool is_end = true;

		/* Of several lines at one address, the last applies. */
		if (dwarf_lineaddr(line, &found.address) < 0 ||
		    (i + 1 < count &&
		     dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &following) == 0 &&
		     following == found.address))
			continue;
		if (dwarf_lineendsequence(line, &is_end) == 0 && !is_end)
			read_dwarf_line(line, &found);

		const struct line_row row = { found.address, found.source ? found.number : 0,
			                      found.source ? source_names_add(names, found.source)
			                                   : 0 };
		const struct line_row stored = { row.address - last.address,
			                         row.number - last.number, row.name - last.name };

		if (stored.number == 0 && stored.name == 0)
			continue;
		buffer_append(out, (const char *)&stored, sizeof(stored));
		last = row;
		n_rows++;
	}
	return n_rows;
}

/* Returns how many lines libdw had to decode. */
static size_t write_unit(Dwarf_Die *unit, struct buffer *out)
{
	struct source_names names = { .offsets = HASHMAP_OF(struct source_name_entry) };
	struct unit_header header = {};
	const size_t start = out->length;
	Dwarf_Lines *lines = NULL;
	Dwarf_Addr base = 0;
	struct unit_range range;
	size_t count = 0;

	buffer_append(out, (const char *)&header, sizeof(header));
	for (ptrdiff_t next = 0; next_range(unit, &next, &base, &range); header.n_ranges++)
		buffer_append(out, (const char *)&range, sizeof(range));
	if (header.n_ranges > 0 && dwarf_getsrclines(unit, &lines, &count) == 0)
		header.n_rows = write_rows(lines, count, &names, out);
	header.names_size = names.text.length;
	buffer_append(out, buffer_text(&names.text), names.text.length);

	out->failed |= names.text.failed;
	if (!out->failed)
		memcpy(out->data + start, &header, sizeof(header));
	hashmap_deinit(&names.offsets);
	buffer_deinit(&names.text);
	return count;
}

/* Continues from the unit at that offset. Returns false after the last unit. */
static bool write_some_units(Dwarf *dwarf, Dwarf_Off *offset, struct buffer *out)
{
	for (size_t n_decoded = 0; n_decoded < DECODED_ROWS_MAX;) {
		size_t header_size = 0;
		Dwarf_Off next = 0;
		Dwarf_Die unit;

		if (out->failed ||
		    dwarf_nextcu(dwarf, *offset, &next, &header_size, NULL, NULL, NULL) != 0)
			return false;
		if (dwarf_offdie(dwarf, *offset + header_size, &unit))
			n_decoded += write_unit(&unit, out);
		*offset = next;
	}
	return true;
}

void line_table_write(Elf *elf, struct buffer *out)
{
	Dwarf_Off offset = 0;

	for (bool more = true; more;) {
		Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

		/* DWARF that has opened once can fail only for lack of memory. */
		out->failed |= !dwarf && offset > 0;
		more = dwarf && write_some_units(dwarf, &offset, out);
		dwarf_end(dwarf);
	}
}

static struct line_row *read_rows(struct cursor stored, size_t count)
{
	struct line_row *rows = calloc(count + 1, sizeof(*rows));
	struct line_row last = {};

	for (size_t i = 0; rows && i < count; i++) {
		last.address += cursor_u64(&stored);
		last.number += cursor_u32(&stored);
		last.name += cursor_u32(&stored);
		rows[i] = last;
	}
	return rows;
}

static const struct line_row *find_row(const struct line_row *rows, size_t count, uint64_t address)
{
	const size_t above = bisect_above(rows, count, sizeof(*rows), address);

	return above > 0 && rows[above - 1].number > 0 ? &rows[above - 1] : NULL;
}

static int find_in_unit(struct cursor *table, struct srcline *wanted, size_t count)
{
	_cleanup_free_ struct line_row *rows = NULL;
	struct unit_header header = {};

	cursor_number(table, &header, sizeof(header));

	struct cursor ranges = *table;

	cursor_take(table, header.n_ranges, sizeof(struct unit_range));

	const struct cursor stored_rows = *table;

	cursor_take(table, header.n_rows, sizeof(struct line_row));

	/* If the last name is not terminated, the NUL at the end of every struct buffer ends it. */
	const char *names = cursor_take(table, header.names_size, 1);

	for (size_t n = 0; !table->failed && n < header.n_ranges; n++) {
		struct unit_range range = {};

		cursor_number(&ranges, &range, sizeof(range));
		for (size_t i = bisect_from(wanted, count, sizeof(*wanted), range.start);
		     i < count && wanted[i].address < range.end; i++) {
			if (!rows)
				rows = read_rows(stored_rows, header.n_rows);
			if (!rows)
				return -ENOMEM;

			const struct line_row *row =
				find_row(rows, header.n_rows, wanted[i].address);

			if (wanted[i].source || !row || row->name >= header.names_size)
				continue;
			wanted[i].source = names + row->name;
			wanted[i].number = row->number;
		}
	}
	return 0;
}

int line_table_find(const struct buffer *table, struct srcline *wanted, size_t count)
{
	struct cursor units = { .at = (const uint8_t *)table->data, .left = table->length };
	int r = 0;

	while (r >= 0 && units.left > 0)
		r = find_in_unit(&units, wanted, count);
	return r;
}
