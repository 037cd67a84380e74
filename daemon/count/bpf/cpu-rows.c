#include "daemon/count/bpf/cpu-rows.h"

#include <stdlib.h>
#include <string.h>

static size_t size_of(size_t count, size_t width)
{
	return count * (width * sizeof(uint64_t) + sizeof(uint16_t));
}

void cpu_rows_init(struct cpu_rows *rows, size_t n_events, struct per_cpu_budget *budget)
{
	*rows = (struct cpu_rows){ .width = (uint16_t)(CPU_ROW_RAW + n_events),
		                   .n_events = (uint16_t)n_events,
		                   .budget = budget };
}

void cpu_rows_deinit(struct cpu_rows *rows)
{
	if (rows->budget)
		rows->budget->used -= size_of(rows->count, rows->width);
	free(rows->words);
	free(rows->slots);
	free(rows->places);
	cpu_rows_init(rows, rows->n_events, rows->budget);
}

void cpu_rows_drop(struct cpu_rows *rows)
{
	cpu_rows_deinit(rows);
	rows->dropped = true;
}

/* Makes room for a larger size, which the caller must then set, or else drops the rows. */
static bool grow(struct cpu_rows *rows, size_t count, size_t width)
{
	uint64_t *words = reallocarray(rows->words, count * width, sizeof(*words));

	if (words)
		rows->words = words;

	uint16_t *slots = reallocarray(rows->slots, count, sizeof(*slots));

	if (slots)
		rows->slots = slots;
	if (words && slots &&
	    per_cpu_budget_take(rows->budget,
	                        size_of(count, width) - size_of(rows->count, rows->width)))
		return true;
	cpu_rows_drop(rows);
	return false;
}

size_t cpu_rows_ensure(struct cpu_rows *rows, size_t slot)
{
	size_t index = 0;

	if (slot < rows->count && rows->slots[slot] == slot)
		return slot;
	for (size_t end = rows->count; index < end;) {
		const size_t middle = (index + end) / 2;

		if (rows->slots[middle] < slot)
			index = middle + 1;
		else
			end = middle;
	}
	if (index < rows->count && rows->slots[index] == slot)
		return index;
	if (rows->dropped || !grow(rows, rows->count + 1U, rows->width))
		return SIZE_MAX;

	const size_t n_after = rows->count - index;
	uint64_t *row = rows->words + index * rows->width;

	memmove(row + rows->width, row, n_after * rows->width * sizeof(*row));
	memset(row, 0, rows->width * sizeof(*row));
	memmove(&rows->slots[index + 1], &rows->slots[index], n_after * sizeof(*rows->slots));
	rows->slots[index] = (uint16_t)slot;
	rows->count++;
	return index;
}

static bool add_field(struct cpu_rows *rows, size_t event, enum cpu_field field)
{
	const size_t width = rows->width;

	if (!rows->places)
		rows->places = calloc(rows->n_events, sizeof(*rows->places));
	if (!rows->places) {
		cpu_rows_drop(rows);
		return false;
	}
	if (!grow(rows, rows->count, width + 1))
		return false;

	for (size_t index = rows->count; index-- > 0;) {
		uint64_t *row = rows->words + index * (width + 1);

		memmove(row, rows->words + index * width, width * sizeof(*row));
		row[width] = 0;
	}
	rows->places[event][field] = rows->width++;
	return true;
}

void cpu_rows_add(struct cpu_rows *rows, size_t index, size_t event, enum cpu_field field,
                  uint64_t amount)
{
	if (amount == 0 || index >= rows->count)
		return;
	if ((rows->places && rows->places[event][field] > 0) || add_field(rows, event, field))
		rows->words[index * rows->width + rows->places[event][field]] += amount;
}

static bool keeps_all(const struct cpu_rows *rows, const size_t *from, size_t n_events)
{
	for (size_t event = 0; event < n_events; event++)
		if (from[event] != event)
			return false;
	return n_events == rows->n_events;
}

void cpu_rows_select(struct cpu_rows *rows, const size_t *from, size_t n_events)
{
	struct cpu_rows old = *rows;

	if (keeps_all(rows, from, n_events))
		return;

	/* The new rows may have the old ones' part of the budget. */
	old.budget = NULL;
	rows->budget->used -= size_of(old.count, old.width);
	cpu_rows_init(rows, n_events, rows->budget);
	rows->dropped = old.dropped;

	for (size_t index = 0; index < old.count; index++) {
		uint64_t *row = cpu_rows_at(rows, cpu_rows_ensure(rows, old.slots[index]));
		const uint64_t *old_row = old.words + index * old.width;

		if (!row)
			break;
		row[CPU_ROW_RAN_NS] = old_row[CPU_ROW_RAN_NS];
		for (size_t event = 0; event < n_events; event++)
			row[CPU_ROW_RAW + event] =
				from[event] != SIZE_MAX ? old_row[CPU_ROW_RAW + from[event]] : 0;
		for (size_t event = 0; event < n_events; event++)
			for (enum cpu_field field = 0;
			     from[event] != SIZE_MAX && field < N_CPU_FIELDS; field++)
				cpu_rows_add(rows, index, event, field,
				             cpu_rows_get(&old, index, from[event], field));
	}
	cpu_rows_deinit(&old);
}
