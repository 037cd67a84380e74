#include "cli/top/grid.h"

#include "cli/top/figure.h"
#include "cli/top/paint.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"

#include <curses.h>

enum {
	FIGURE_WIDTH = 7,
	/* A longer heading is broken in two, and one that is still longer than the most is cut. */
	HEADING_WIDTH_EASY = 9,
	HEADING_WIDTH_MAX = 18,
	NAME_WIDTH_MIN = 26,
	HISTORY_WIDTH_MIN = 8,
	/* On a narrower screen the figures need the room. */
	HISTORY_SCREEN_MIN = 60,
	SHOWN_MAX = 64
};

/* A column's place, which has one more cell at its right: the gap, or the mark of the sort. */
struct slot {
	const struct column *column;
	char heading[GRID_HEADING_LINES][128];
	int x;
	int width;
};

struct layout {
	int name_width;
	int history_width;
	struct slot slots[SHOWN_MAX];
	size_t n_slots;
};

/* Before the unit, else after the punctuation that is nearest the middle, else in the middle. */
static size_t find_break(const char *heading, size_t name_length)
{
	const size_t length = strlen(heading);
	size_t best = 0;

	if (name_length < length && name_length <= HEADING_WIDTH_MAX)
		return name_length;
	if (paint_width(heading) <= HEADING_WIDTH_EASY)
		return 0;
	for (size_t i = 1; i < length; i++)
		if (strchr("-_.:/, ", heading[i - 1]) &&
		    MAX(i, length - i) < MAX(best, length - best))
			best = i;
	if (best > 0 || paint_width(heading) <= HEADING_WIDTH_MAX)
		return best;
	for (best = length / 2; (heading[best] & 0xc0) == 0x80;)
		best++;
	return best;
}

static struct slot slot_of(const struct column *column)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	struct slot slot = { .column = column, .width = FIGURE_WIDTH };

	figure_heading(&text, column);

	const char *heading = buffer_text(&text);
	const size_t at = find_break(heading, strlen(column->name));

	snprintf(slot.heading[0], sizeof(slot.heading[0]), "%.*s", (int)at, heading);
	snprintf(slot.heading[1], sizeof(slot.heading[1]), "%s",
	         heading + at + (heading[at] == ' '));
	for (size_t i = 0; i < GRID_HEADING_LINES; i++)
		slot.width = MAX(slot.width, MIN(paint_width(slot.heading[i]), HEADING_WIDTH_MAX));
	return slot;
}

static int indent_of(const struct entry *entry)
{
	return 2 * (int)entry->depth;
}

static int widest_name(const struct listing *listing)
{
	size_t widest = 0;

	for (size_t i = 0; i < listing->count; i++) {
		const struct entry *entry = &listing->entries[i];

		widest = MAX(widest, (size_t)indent_of(entry) + entry->length - entry->start);
	}
	return (int)MIN(widest + strlen(" (gone)"), INT16_MAX);
}

/* Returns the room that is left. */
static int fill_slots(struct layout *layout, const struct sheet *sheet, size_t first, int room)
{
	layout->n_slots = 0;
	for (size_t i = first; i < sheet->n_columns && layout->n_slots < SHOWN_MAX; i++) {
		const struct slot slot = slot_of(sheet->columns[i]);

		if (slot.width + 1 > room && i > first)
			break;
		layout->slots[layout->n_slots++] = slot;
		room -= slot.width + 1;
	}
	return room;
}

static void lay_out(struct layout *layout, const struct grid *grid, struct grid_scroll *scroll)
{
	const struct sheet *sheet = grid->sheet;
	const int wanted = widest_name(grid->listing);
	size_t sorted = 0;

	for (size_t i = 0; i < sheet->n_columns; i++)
		if (sheet->columns[i] == grid->arrangement->column)
			sorted = i;
	layout->name_width = MAX(MIN(wanted, MAX(NAME_WIDTH_MIN, COLS / 4)), HEADING_WIDTH_EASY);
	layout->history_width = COLS >= HISTORY_SCREEN_MIN ? HISTORY_WIDTH_MIN : 0;

	const int room = COLS - layout->name_width - layout->history_width - 2;
	int spare = fill_slots(layout, sheet, 0, room);

	scroll->first_column = sorted < layout->n_slots ? 0 : MIN(scroll->first_column, sorted);
	for (;; scroll->first_column++) {
		spare = fill_slots(layout, sheet, scroll->first_column, room);
		if (sheet->n_columns == 0 || sorted < scroll->first_column + layout->n_slots)
			break;
	}

	const int for_names = MIN(spare, MAX(wanted - layout->name_width, 0));

	layout->name_width += for_names;
	if (layout->history_width > 0)
		layout->history_width =
			MIN(layout->history_width + spare - for_names, HISTORY_LENGTH);

	int x = layout->name_width + layout->history_width + 2;

	for (size_t i = 0; i < layout->n_slots; i++) {
		layout->slots[i].x = x;
		x += layout->slots[i].width + 1;
	}
}

static void draw_headings(const struct grid *grid, const struct layout *layout, size_t first_column)
{
	const struct arrangement *arrangement = grid->arrangement;
	const char *mark = arrangement->reversed == !arrangement->column ? "▼" : "▲";
	const size_t n_after = grid->sheet->n_columns - first_column - layout->n_slots;
	const int y = grid->y + 1;
	char more[64] = "";

	if (first_column > 0)
		snprintf(more, sizeof(more), "‹ %zu more  ", first_column);
	if (n_after > 0)
		snprintf(more + strlen(more), sizeof(more) - strlen(more), "%zu more ›", n_after);
	paint_line(grid->y, STYLE_BAR, "%s", "");
	paint((struct field){ grid->y, 0, layout->name_width + layout->history_width }, FIT_LEFT,
	      STYLE_BAR, more);
	paint_line(y, STYLE_BAR, "%s%s", grid->sheet->of_devices ? "DEVICE" : "CGROUP",
	           arrangement->column ? "" : mark);
	paint((struct field){ y, layout->name_width + 1, layout->history_width }, FIT_RIGHT,
	      STYLE_BAR, "HISTORY");

	for (const struct slot *slot = layout->slots; slot < layout->slots + layout->n_slots;
	     slot++) {
		const bool is_sorted = slot->column == arrangement->column;
		const enum style style = is_sorted ? STYLE_SELECTED : STYLE_BAR;

		for (int i = 0; i < GRID_HEADING_LINES; i++) {
			paint((struct field){ grid->y + i, slot->x, slot->width }, FIT_RIGHT, style,
			      slot->heading[i]);
			paint((struct field){ grid->y + i, slot->x + slot->width, 1 }, FIT_LEFT,
			      style, is_sorted && grid->y + i == y ? mark : "");
		}
	}
}

static void draw_name(const struct entry *entry, struct field field, enum style style)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	/* Of a deep one, only the last levels are drawn. */
	const unsigned levels = MIN(entry->depth, (unsigned)MAX(field.width / 4, 0));

	for (unsigned depth = entry->depth - levels + 1; depth <= entry->depth; depth++) {
		const bool continues = depth < 64 && entry->continues >> depth & 1;

		if (depth == entry->depth)
			buffer_puts(&text, continues ? "├─" : "└─");
		else
			buffer_puts(&text, continues ? "│ " : "  ");
	}
	paint(field, FIT_LEFT, style == STYLE_SELECTED ? style : STYLE_FAINT, buffer_text(&text));
	field.x += 2 * (int)levels;
	field.width -= 2 * (int)levels;

	buffer_clear(&text);
	buffer_append(&text, entry->path + entry->start, entry->length - entry->start);
	if (entry->row && entry->row->gone)
		buffer_puts(&text, " (gone)");
	if (entry->n_hidden > 0)
		buffer_printf(&text, " +%zu", entry->n_hidden);
	paint(field, FIT_PATH, style, buffer_text(&text));
}

static void draw_entry(const struct grid *grid, const struct layout *layout, size_t index, int y)
{
	static const enum style trust_styles[] = {
		[TRUST_EXACT] = STYLE_PLAIN,
		[TRUST_ESTIMATE] = STYLE_ESTIMATE,
		[TRUST_ABSENT] = STYLE_FAINT,
		[TRUST_FAULT] = STYLE_FAULT,
	};
	const struct entry *entry = &grid->listing->entries[index];
	const struct column *traced = grid->arrangement->column;
	const bool selected = index == grid->selected;
	const enum style style = entry->row && !entry->row->gone ? STYLE_PLAIN : STYLE_FAINT;

	if (selected)
		paint_line(y, STYLE_SELECTED, "%s", "");
	draw_name(entry, (struct field){ y, 0, layout->name_width },
	          selected ? STYLE_SELECTED : style);
	if (!entry->row || layout->n_slots == 0)
		return;

	/* Reversed blocks would hang from the top. */
	paint((struct field){ y, layout->name_width + 1, layout->history_width }, FIT_RIGHT,
	      STYLE_HISTORY,
	      figure_history(row_cell(entry->row, traced ? traced : layout->slots[0].column),
	                     grid->tick, layout->history_width)
	              .text);
	for (size_t i = 0; i < layout->n_slots; i++) {
		const struct slot *slot = &layout->slots[i];
		const struct cell *cell = row_cell(entry->row, slot->column);

		paint((struct field){ y, slot->x, slot->width }, FIT_RIGHT,
		      selected ? STYLE_SELECTED : trust_styles[figure_trust(cell, grid->tick)],
		      figure_text(cell, grid->tick).text);
	}
}

void grid_draw(const struct grid *grid, struct grid_scroll *scroll)
{
	const size_t n_lines = (size_t)MAX(grid->height - GRID_HEADING_LINES, 1);
	const size_t count = grid->listing->count;
	struct layout layout = {};

	scroll->first_entry = MIN(scroll->first_entry, count - MIN(count, n_lines));
	scroll->first_entry = MIN(scroll->first_entry, grid->selected);
	if (grid->selected >= scroll->first_entry + n_lines)
		scroll->first_entry = grid->selected - n_lines + 1;

	lay_out(&layout, grid, scroll);
	draw_headings(grid, &layout, scroll->first_column);
	for (size_t i = 0; i < n_lines && scroll->first_entry + i < count; i++)
		draw_entry(grid, &layout, scroll->first_entry + i,
		           grid->y + GRID_HEADING_LINES + (int)i);
}
