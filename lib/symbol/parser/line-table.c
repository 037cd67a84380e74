#include "lib/symbol/parser/line-table.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/id-map.h"
#include "lib/sample/cursor.h"

enum {
	/* libdw keeps every line that it has decoded, so it is begun afresh after this many. */
	DECODED_ROWS_MAX = 256 * 1024
};

struct unit_header {
	uint64_t n_ranges;
	uint64_t n_rows;
	uint64_t names_size;
};

struct range {
	uint64_t start;
	uint64_t end;
};

/* It holds from its address up to the next row's. As stored, each member is a difference. */
struct row {
	uint64_t address;
	/* 0 where there is no code, or no line for it. */
	uint32_t number;
	/* Where in the unit's names its source file's is. */
	uint32_t name;
};

/* The first of the wanted lines at or above the address. */
static size_t first_from(const struct wanted_line *wanted, size_t count, uint64_t address)
{
	size_t first = 0;

	for (size_t high = count; first < high;) {
		const size_t middle = (first + high) / 2;

		if (wanted[middle].address < address)
			first = middle + 1;
		else
			high = middle;
	}
	return first;
}

/* A unit's own ranges are used, since clang writes no .debug_aranges. */
static bool next_range(Dwarf_Die *unit, ptrdiff_t *next, Dwarf_Addr *base, struct range *ret)
{
	/* A linker moves the ranges of the code that it drops to 0. */
	while ((*next = dwarf_ranges(unit, *next, base, &ret->start, &ret->end)) > 0)
		if (ret->start > 0)
			return true;
	return false;
}

static void describe(Dwarf_Line *line, struct wanted_line *ret)
{
	int number = 0;

	if (!line || dwarf_lineno(line, &number) < 0 || number <= 0)
		return;
	ret->source = dwarf_linesrc(line, NULL, NULL);
	ret->number = (uint32_t)number;
}

void line_table_find_in_dwarf(Dwarf *dwarf, struct wanted_line *wanted, size_t count)
{
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		Dwarf_Addr base = 0;
		struct range range;

		for (ptrdiff_t next = 0; next_range(&die, &next, &base, &range);)
			for (size_t i = first_from(wanted, count, range.start);
			     i < count && wanted[i].address < range.end; i++)
				if (!wanted[i].source)
					describe(dwarf_getsrc_die(&die, wanted[i].address),
					         &wanted[i]);
	}
}

/* The names of one unit's source files, each once. */
struct source_names {
	struct buffer text;
	/* Each name's place in the text, as a uint32_t, by libdw's pointer to it. */
	struct id_map places;
};

static void source_names_deinit(struct source_names *names)
{
	for (size_t i = 0; i < id_map_count(&names->places); i++)
		free(id_map_at(&names->places, i));
	id_map_deinit(&names->places);
	buffer_deinit(&names->text);
}

static uint32_t source_names_add(struct source_names *names, const char *source)
{
	const uint32_t *known = id_map_get(&names->places, (uintptr_t)source);

	if (known)
		return *known;

	_cleanup_free_ uint32_t *place = malloc(sizeof(*place));

	if (!place || id_map_put(&names->places, (uintptr_t)source, place) < 0) {
		names->text.failed = true;
		return 0;
	}
	*place = (uint32_t)names->text.length;
	buffer_append(&names->text, source, strlen(source) + 1);
	return *TAKE(place);
}

static uint64_t write_rows(Dwarf_Lines *lines, size_t count, struct source_names *names,
                           struct buffer *out)
{
	struct row last = {};
	uint64_t n_rows = 0;

	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *line = dwarf_onesrcline(lines, i);
		struct wanted_line found = {};
		Dwarf_Addr following = 0;
		bool is_end = true;

		/* Of several lines at one address, the last holds. */
		if (dwarf_lineaddr(line, &found.address) < 0 ||
		    (i + 1 < count &&
		     dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &following) == 0 &&
		     following == found.address))
			continue;
		if (dwarf_lineendsequence(line, &is_end) == 0 && !is_end)
			describe(line, &found);

		const struct row row = { found.address, found.source ? found.number : 0,
			                 found.source ? source_names_add(names, found.source) : 0 };
		const struct row stored = { row.address - last.address, row.number - last.number,
			                    row.name - last.name };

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
	_cleanup_(source_names_deinit) struct source_names names = {};
	struct unit_header header = {};
	const size_t start = out->length;
	Dwarf_Lines *lines = NULL;
	Dwarf_Addr base = 0;
	struct range range;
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
	return count;
}

/* Goes on from the unit at that offset. False after the last. */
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

		/* What opened once can only fail for want of memory. */
		out->failed |= !dwarf && offset > 0;
		more = dwarf && write_some_units(dwarf, &offset, out);
		dwarf_end(dwarf);
	}
}

static struct row *read_rows(struct cursor stored, size_t count)
{
	struct row *rows = calloc(count + 1, sizeof(*rows));
	struct row last = {};

	for (size_t i = 0; rows && i < count; i++) {
		last.address += cursor_u64(&stored);
		last.number += cursor_u32(&stored);
		last.name += cursor_u32(&stored);
		rows[i] = last;
	}
	return rows;
}

static const struct row *find_row(const struct row *rows, size_t count, uint64_t address)
{
	size_t above = 0;

	for (size_t high = count; above < high;) {
		const size_t middle = (above + high) / 2;

		if (rows[middle].address <= address)
			above = middle + 1;
		else
			high = middle;
	}
	return above > 0 && rows[above - 1].number > 0 ? &rows[above - 1] : NULL;
}

static int find_in_unit(struct cursor *table, struct wanted_line *wanted, size_t count)
{
	_cleanup_free_ struct row *rows = NULL;
	struct unit_header header = {};

	cursor_number(table, &header, sizeof(header));

	struct cursor ranges = *table;

	cursor_take(table, header.n_ranges, sizeof(struct range));

	const struct cursor stored_rows = *table;

	cursor_take(table, header.n_rows, sizeof(struct row));

	/* The buffer's own NUL ends a name that has none. */
	const char *names = cursor_take(table, header.names_size, 1);

	for (size_t n = 0; !table->failed && n < header.n_ranges; n++) {
		struct range range = {};

		cursor_number(&ranges, &range, sizeof(range));
		for (size_t i = first_from(wanted, count, range.start);
		     i < count && wanted[i].address < range.end; i++) {
			if (!rows)
				rows = read_rows(stored_rows, header.n_rows);
			if (!rows)
				return -ENOMEM;

			const struct row *row = find_row(rows, header.n_rows, wanted[i].address);

			if (wanted[i].source || !row || row->name >= header.names_size)
				continue;
			wanted[i].source = names + row->name;
			wanted[i].number = row->number;
		}
	}
	return 0;
}

int line_table_find(const struct buffer *table, struct wanted_line *wanted, size_t count)
{
	struct cursor units = { .at = (const uint8_t *)table->data, .left = table->length };
	int r = 0;

	while (r >= 0 && units.left > 0)
		r = find_in_unit(&units, wanted, count);
	return r;
}
