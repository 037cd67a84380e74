#include "lib/symbol/parser/line-table.h"

#include "lib/base/array.h"
#include "lib/base/bisect.h"
#include "lib/symbol/parser-protocol.h"

#define NO_NAME UINT32_MAX

/* The sizes of a unit's parts, in bytes. A row's members are stored as changes from the last row.
 */
struct unit_header {
	uint64_t ranges_size;
	uint64_t rows_size;
	uint64_t calls_size;
	uint64_t names_size;
};

struct stored_call {
	/* From the start of the previous call. */
	uint64_t distance;
	uint32_t size;
	/* Offsets in the unit's names. */
	uint32_t function;
	uint32_t source;
	uint32_t line;
};

struct name_offset {
	struct hash_key key;
	uint32_t offset;
};

/* A unit that is being read. */
struct unit_parts {
	size_t number;
	struct cursor ranges;
	struct cursor rows;
	struct cursor calls;
	struct cursor names;
};

static size_t first_from(const struct srcline *wanted, size_t count, uint64_t address)
{
	return bisect_from(wanted, count, sizeof(*wanted), address);
}

bool line_selection_wants(const struct line_selection *selection, struct code_range range)
{
	if (!selection->wanted)
		return true;

	const size_t first = first_from(selection->wanted, selection->n_wanted, range.start);

	return first < selection->n_wanted && selection->wanted[first].address < range.end;
}

static uint32_t add_name(struct line_unit *unit, const char *name)
{
	if (!name)
		return NO_NAME;
	if (unit->name_offsets.entry_size == 0)
		unit->name_offsets = (struct hashmap)HASHMAP_OF(struct name_offset);

	const size_t n_known = unit->name_offsets.count;
	struct name_offset *entry = hashmap_ensure(&unit->name_offsets, (uintptr_t)name, 0);

	if (!entry) {
		unit->names.failed = true;
		return NO_NAME;
	}
	if (unit->name_offsets.count > n_known) {
		entry->offset = (uint32_t)unit->names.length;
		buffer_append(&unit->names, name, strnlen(name, PARSER_TEXT_MAX));
		buffer_putc(&unit->names, '\0');
	}
	return entry->offset;
}

void line_unit_add_range(struct line_unit *unit, struct code_range range)
{
	buffer_append(&unit->ranges, (const char *)&range, sizeof(range));
}

void line_unit_add_row(struct line_unit *unit, uint64_t address, const char *source,
                       uint32_t number)
{
	const struct line_row *last = &unit->last_row;
	const struct line_row row = { address, source ? number : 0,
		                      source ? add_name(unit, source) : 0 };
	const struct line_row stored = { row.address - last->address, row.number - last->number,
		                         row.name - last->name };

	if (stored.number == 0 && stored.name == 0)
		return;
	buffer_append(&unit->rows, (const char *)&stored, sizeof(stored));
	unit->last_row = row;
}

void line_unit_add_call(struct line_unit *unit, struct code_range range,
                        const struct inlined_call *call)
{
	const struct stored_call stored = {
		.distance = range.start - unit->last_call_start,
		.size = (uint32_t)(range.end - range.start),
		.function = add_name(unit, call->function),
		.source = add_name(unit, call->source),
		.line = call->line,
	};

	buffer_append(&unit->calls, (const char *)&stored, sizeof(stored));
	unit->last_call_start = range.start;
}

void line_unit_end(struct line_unit *unit, struct buffer *table)
{
	struct buffer *parts[] = { &unit->ranges, &unit->rows, &unit->calls, &unit->names };
	const struct unit_header header = { unit->ranges.length, unit->rows.length,
		                            unit->calls.length, unit->names.length };

	if (header.ranges_size > 0)
		buffer_append(table, (const char *)&header, sizeof(header));
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (header.ranges_size > 0)
			buffer_append(table, buffer_text(parts[i]), parts[i]->length);
		table->failed |= parts[i]->failed;
		buffer_deinit(parts[i]);
	}
	hashmap_deinit(&unit->name_offsets);
	*unit = (struct line_unit){};
}

/* If the last name is not terminated, the NUL at the end of every struct buffer ends it. */
static const char *name_at(const struct unit_parts *unit, uint32_t offset)
{
	return offset < unit->names.left ? (const char *)unit->names.at + offset : NULL;
}

/* Marks the addresses that are in the unit and in no earlier one. False if there is none. */
static bool claim_addresses(struct unit_parts *unit, struct srcline *wanted, size_t count)
{
	bool has_any = false;

	while (unit->ranges.left > 0) {
		struct code_range range = {};

		cursor_number(&unit->ranges, &range, sizeof(range));
		for (size_t i = first_from(wanted, count, range.start);
		     i < count && wanted[i].address < range.end; i++) {
			wanted[i].unit = wanted[i].unit ?: unit->number;
			has_any = true;
		}
	}
	return has_any;
}

static void find_lines(struct unit_parts *unit, struct srcline *wanted, size_t count)
{
	for (struct line_row row = {}, next = {}; unit->rows.left > 0; row = next) {
		next.address += cursor_u64(&unit->rows);
		next.number += cursor_u32(&unit->rows);
		next.name += cursor_u32(&unit->rows);
		if (row.number == 0)
			continue;
		for (size_t i = first_from(wanted, count, row.address);
		     i < count && wanted[i].address < next.address; i++)
			if (wanted[i].unit == unit->number) {
				wanted[i].source = name_at(unit, row.name);
				wanted[i].number = row.number;
			}
	}
}

static int find_calls(struct unit_parts *unit, struct srcline *wanted, size_t count)
{
	for (uint64_t start = 0; unit->calls.left > 0;) {
		struct stored_call stored = {};

		cursor_number(&unit->calls, &stored, sizeof(stored));
		start += stored.distance;

		const struct inlined_call call = { name_at(unit, stored.function),
			                           name_at(unit, stored.source), stored.line };

		for (size_t i = first_from(wanted, count, start);
		     call.function && i < count && wanted[i].address - start < stored.size; i++) {
			if (wanted[i].unit != unit->number ||
			    wanted[i].n_calls == PARSER_INLINES_MAX)
				continue;

			struct inlined_call *slot =
				ARRAY_APPEND(wanted[i].calls, wanted[i].n_calls);

			if (!slot)
				return -ENOMEM;
			*slot = call;
		}
	}
	return 0;
}

static struct cursor take_part(struct cursor *table, uint64_t size)
{
	return (struct cursor){ .at = cursor_take(table, size, 1), .left = size };
}

int line_table_find(const struct buffer *table, struct srcline *wanted, size_t count)
{
	struct cursor rest = { .at = (const uint8_t *)table->data, .left = table->length };

	for (struct unit_parts unit = { .number = 1 }; rest.left > 0; unit.number++) {
		struct unit_header header = {};

		cursor_number(&rest, &header, sizeof(header));
		unit.ranges = take_part(&rest, header.ranges_size);
		unit.rows = take_part(&rest, header.rows_size);
		unit.calls = take_part(&rest, header.calls_size);
		unit.names = take_part(&rest, header.names_size);
		if (rest.failed || !claim_addresses(&unit, wanted, count))
			continue;
		find_lines(&unit, wanted, count);
		if (find_calls(&unit, wanted, count) < 0)
			return -ENOMEM;
	}
	return 0;
}
