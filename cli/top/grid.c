#include "cli/top/grid.h"

#include "cli/top/draw.h"
#include "cli/top/rate-format.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"

#include <curses.h>

enum {
	/*
	 * A heading wider than HEADING_WIDTH_ONE_LINE is split into two lines, and each line is cut
	 * at HEADING_WIDTH_MAX.
	 */
	HEADING_WIDTH_ONE_LINE = 9,
	HEADING_WIDTH_MAX = 18,
	NAME_WIDTH_MIN = 26,
	HISTORY_WIDTH_MIN = 8,
	/* A narrower screen has no history, since the values need the room. */
	HISTORY_SCREEN_MIN = 60,
	SLOTS_MAX = 64
};

/* A column's position on the screen. To its right is a gap, which may hold the sort mark. */
struct grid_slot {
	const struct rate_column *column;
	char heading[GRID_HEADING_LINES][128];
	int x;
	int width;
};

struct grid_layout {
	int name_width;
	int history_width;
	struct grid_slot slots[SLOTS_MAX];
	size_t n_slots;
};

/*
 * Where to split a heading: before the unit, or else after the punctuation that is nearest the
 * middle, or else in the middle. 0 keeps it on one line.
 */
static size_t find_break(const char *heading, size_t name_length)
{
	const size_t length = strlen(heading);
	size_t best = 0;

	if (name_length < length && name_length <= HEADING_WIDTH_MAX)
		return name_length;
	if (draw_width(heading) <= HEADING_WIDTH_ONE_LINE)
		return 0;
	for (size_t i = 1; i < length; i++)
		if (strchr("-_.:/, ", heading[i - 1]) &&
		    MAX(i, length - i) < MAX(best, length - best))
			best = i;
	if (best > 0 || draw_width(heading) <= HEADING_WIDTH_MAX)
		return best;
	for (best = length / 2; (heading[best] & 0xc0) == 0x80;)
		best++;
	return best;
}

static struct grid_slot make_slot(const struct rate_column *column)
{
	struct grid_slot slot = { .column = column, .width = rate_format_width(column) };

	const char *heading = column->heading;
	const size_t at = find_break(heading, strlen(column->name));

	snprintf(slot.heading[0], sizeof(slot.heading[0]), "%.*s", (int)at, heading);
	snprintf(slot.heading[1], sizeof(slot.heading[1]), "%s",
	         heading + at + (heading[at] == ' '));
	for (size_t i = 0; i < GRID_HEADING_LINES; i++)
		slot.width = MAX(slot.width, MIN(draw_width(slot.heading[i]), HEADING_WIDTH_MAX));
	return slot;
}

static int widest_name(const struct row_list *rows)
{
	size_t widest = 0;

	for (size_t i = 0; i < rows->count; i++) {
		const struct row_list_entry *entry = &rows->entries[i];
		const char *label = row_list_entry_label(entry);
		const size_t length = label ? strlen(label) : entry->length - entry->start;

		widest = MAX(widest, 2 * (size_t)entry->depth + length);
	}
	return (int)MIN(widest + strlen(" (gone)"), INT16_MAX);
}

/* Places as many columns as fit, starting with first. Returns the width that is left. */
static int fill_slots(struct grid_layout *layout, const struct rate_table *table, size_t first,
                      int room)
{
	layout->n_slots = 0;
	for (size_t i = first; i < table->n_columns && layout->n_slots < SLOTS_MAX; i++) {
		const struct grid_slot slot = make_slot(table->columns[i]);

		if (slot.width + 1 > room && i > first)
			break;
		layout->slots[layout->n_slots++] = slot;
		room -= slot.width + 1;
	}
	return room;
}

static void lay_out(struct grid_layout *layout, const struct grid *grid, struct grid_scroll *scroll)
{
	const struct rate_table *table = grid->table;
	const int wanted = widest_name(grid->rows);
	size_t sorted = 0;

	for (size_t i = 0; i < table->n_columns; i++)
		if (table->columns[i] == grid->options->column)
			sorted = i;
	layout->name_width =
		MAX(MIN(wanted, MAX(NAME_WIDTH_MIN, COLS / 4)), HEADING_WIDTH_ONE_LINE);
	layout->history_width = COLS >= HISTORY_SCREEN_MIN ? HISTORY_WIDTH_MIN : 0;

	const int room = COLS - layout->name_width - layout->history_width - 2;
	int spare = fill_slots(layout, table, 0, room);

	scroll->first_column = sorted < layout->n_slots ? 0 : MIN(scroll->first_column, sorted);
	for (;; scroll->first_column++) {
		spare = fill_slots(layout, table, scroll->first_column, room);
		if (table->n_columns == 0 || sorted < scroll->first_column + layout->n_slots)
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

static void draw_headings(const struct grid *grid, const struct grid_layout *layout,
                          size_t first_column)
{
	const struct row_list_options *options = grid->options;
	const char *mark = options->reversed == !options->column ? "▼" : "▲";
	const size_t n_after = grid->table->n_columns - first_column - layout->n_slots;
	const int y = grid->y + 1;
	char more[64] = "";

	if (first_column > 0)
		snprintf(more, sizeof(more), "‹ %zu more  ", first_column);
	if (n_after > 0)
		snprintf(more + strlen(more), sizeof(more) - strlen(more), "%zu more ›", n_after);
	draw_line(grid->y, STYLE_BAR, "%s", "");
	draw_text(grid->y, 0, layout->name_width + layout->history_width, FIT_LEFT, STYLE_BAR,
	          more);
	draw_line(y, STYLE_BAR, "%s%s", grid->table->of_devices ? "DEVICE" : "CGROUP",
	          options->column ? "" : mark);
	draw_text(y, layout->name_width + 1, layout->history_width, FIT_RIGHT, STYLE_BAR,
	          "HISTORY");

	for (const struct grid_slot *slot = layout->slots; slot < layout->slots + layout->n_slots;
	     slot++) {
		const bool is_sorted = slot->column == options->column;
		const enum draw_style style = is_sorted ? STYLE_SELECTED : STYLE_BAR;

		for (int i = 0; i < GRID_HEADING_LINES; i++) {
			draw_text(grid->y + i, slot->x, slot->width, FIT_RIGHT, style,
			          slot->heading[i]);
			draw_text(grid->y + i, slot->x + slot->width, 1, FIT_LEFT, style,
			          is_sorted && grid->y + i == y ? mark : "");
		}
	}
}

static void draw_name(const struct row_list_entry *entry, int y, int width, enum draw_style style)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const char *label = row_list_entry_label(entry);
	/* Of a deeply nested cgroup, only the last levels of the tree are drawn. */
	const unsigned levels = MIN(entry->depth, (unsigned)MAX(width / 4, 0));

	for (unsigned depth = entry->depth - levels + 1; depth <= entry->depth; depth++) {
		const bool continues = depth < 64 && entry->continues >> depth & 1;

		if (depth == entry->depth)
			buffer_puts(&text, continues ? "├─" : "└─");
		else
			buffer_puts(&text, continues ? "│ " : "  ");
	}
	draw_text(y, 0, width, FIT_LEFT, style == STYLE_SELECTED ? style : STYLE_FAINT,
	          buffer_text(&text));

	buffer_clear(&text);
	if (label)
		buffer_puts(&text, label);
	else
		buffer_append(&text, entry->path + entry->start, entry->length - entry->start);
	if (entry->row && entry->row->gone)
		buffer_puts(&text, " (gone)");
	if (entry->n_hidden > 0)
		buffer_printf(&text, " +%zu", entry->n_hidden);
	draw_text(y, 2 * (int)levels, width - 2 * (int)levels, label ? FIT_ENDS : FIT_PATH, style,
	          buffer_text(&text));
}

static void draw_entry(const struct grid *grid, const struct grid_layout *layout, size_t index,
                       int y)
{
	static const enum draw_style trust_styles[] = {
		[TRUST_EXACT] = STYLE_PLAIN,
		[TRUST_ESTIMATE] = STYLE_ESTIMATE,
		[TRUST_ABSENT] = STYLE_FAINT,
		[TRUST_FAULT] = STYLE_FAULT,
	};
	const struct row_list_entry *entry = &grid->rows->entries[index];

	const bool selected = index == grid->selected;
	const enum draw_style style = entry->row && !entry->row->gone ? STYLE_PLAIN : STYLE_FAINT;

	if (selected)
		draw_line(y, STYLE_SELECTED, "%s", "");
	draw_name(entry, y, layout->name_width, selected ? STYLE_SELECTED : style);
	if (!entry->row || layout->n_slots == 0)
		return;

	const struct rate_column *plotted = grid->options->column ?: layout->slots[0].column;
	const struct sparkline history = rate_format_history(rate_row_cell(entry->row, plotted),
	                                                     grid->tick, layout->history_width);

	/* The history is never highlighted, since reverse video would invert its blocks. */
	draw_text(y, layout->name_width + 1, layout->history_width, FIT_RIGHT, STYLE_HISTORY,
	          history.text);
	for (size_t i = 0; i < layout->n_slots; i++) {
		const struct grid_slot *slot = &layout->slots[i];
		const struct rate_cell *cell = rate_row_cell(entry->row, slot->column);
		const enum rate_trust trust = rate_format_trust(cell, grid->tick);

		draw_text(y, slot->x, slot->width, FIT_RIGHT,
		          selected ? STYLE_SELECTED : trust_styles[trust],
		          rate_format_value(cell, grid->tick).text);
	}
}

void grid_draw(const struct grid *grid, struct grid_scroll *scroll)
{
	const size_t n_lines = (size_t)MAX(grid->height - GRID_HEADING_LINES, 1);
	const size_t count = grid->rows->count;
	struct grid_layout layout = {};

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
