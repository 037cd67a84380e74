#include "cli/top/browser.h"

#include "cli/top/figure.h"
#include "cli/top/keys.h"
#include "cli/top/paint.h"
#include "lib/base/cleanup.h"

enum {
	/* The selection's name, what is wrong with it, and the keys. */
	FOOT_LINES = 3
};

void browser_deinit(struct browser *browser)
{
	free(browser->profile);
	free(browser->sort);
	free(browser->followed);
	text_list_deinit(&browser->folded);
	listing_deinit(&browser->listing);
}

static int replace(char **text, const char *with, size_t length)
{
	free(*text);
	*text = strndup(with, length);
	return *text ? 0 : -ENOMEM;
}

const struct entry *browser_selection(const struct browser *browser)
{
	return browser->listing.count > 0 ? &browser->listing.entries[browser->selected] : NULL;
}

static void go_to_top(struct browser *browser)
{
	free(TAKE(browser->followed));
	browser->selected = 0;
}

static int turn_to(struct browser *browser, const struct sheet *sheet)
{
	browser->of_devices = sheet->of_devices;
	return replace(&browser->profile, sheet->profile, strlen(sheet->profile));
}

static const struct sheet *find_sheet(const struct browser *browser)
{
	const struct board *board = browser->board;

	for (size_t i = 0; browser->profile && i < board->n_sheets; i++)
		if (board->sheets[i].of_devices == browser->of_devices &&
		    text_equal(board->sheets[i].profile, browser->profile))
			return &board->sheets[i];
	return board->n_sheets > 0 ? board->sheets : NULL;
}

int browser_update(struct browser *browser)
{
	const struct sheet *sheet = browser->sheet = find_sheet(browser);
	struct arrangement *arrangement = &browser->arrangement;
	struct listing *listing = &browser->listing;

	listing_deinit(listing);
	if (!sheet)
		return 0;
	if (!browser->profile && turn_to(browser, sheet) < 0)
		return -ENOMEM;

	arrangement->column = browser->by_name ? NULL : sheet_sort_column(sheet, browser->sort);
	arrangement->filter = browser->filter;
	arrangement->folded = &browser->folded;

	const int r = listing_make(listing, sheet, arrangement);

	browser->selected = MIN(browser->selected, MAX(listing->count, 1) - 1);
	for (size_t i = 0; browser->followed && i < listing->count; i++)
		if (entry_is(&listing->entries[i], browser->followed))
			browser->selected = i;
	return r;
}

int browser_sort_by(struct browser *browser, const char *name)
{
	const struct board *board = browser->board;

	for (size_t i = 0; i < board->n_sheets; i++)
		if (sheet_column(&board->sheets[i], name))
			return turn_to(browser, &board->sheets[i]) < 0
			               ? -ENOMEM
			               : replace(&browser->sort, name, strlen(name));
	return replace(&browser->sort, name, strlen(name));
}

/* The names stand to the left of the first column. */
static int move_sort(struct browser *browser, int step)
{
	const struct sheet *sheet = browser->sheet;
	size_t place = 0;

	for (size_t i = 0; i < sheet->n_columns; i++)
		if (sheet->columns[i] == browser->arrangement.column)
			place = i + 1;
	place = step < 0 ? place - MIN(place, 1) : MIN(place + 1, sheet->n_columns);
	browser->by_name = place == 0;
	if (place == 0)
		return 0;

	const char *name = sheet->columns[place - 1]->name;

	return replace(&browser->sort, name, strlen(name));
}

static int turn_by(struct browser *browser, int step)
{
	const struct board *board = browser->board;
	const size_t at = (size_t)(browser->sheet - board->sheets);

	browser->selected = 0;
	return turn_to(
		browser,
		&board->sheets[(step > 0 ? at + 1 : at + board->n_sheets - 1) % board->n_sheets]);
}

static int follow(struct browser *browser)
{
	const struct entry *entry = browser_selection(browser);

	return entry ? replace(&browser->followed, entry->path, entry->length) : 0;
}

static int fold(struct browser *browser, bool wanted)
{
	const struct entry *entry = browser_selection(browser);
	struct text_list *folded = &browser->folded;

	if (!entry || !entry->has_children || wanted == (entry->n_hidden > 0))
		return 0;
	if (wanted)
		return text_list_add(folded, "%.*s", (int)entry->length, entry->path);
	for (size_t i = 0; i < folded->count; i++) {
		if (entry_is(entry, folded->items[i])) {
			free(folded->items[i]);
			folded->items[i] = folded->items[--folded->count];
			break;
		}
	}
	return 0;
}

static void type(struct browser *browser, int key)
{
	char *filter = browser->filter;
	size_t length = strlen(filter);

	browser->is_typing = !key_is_enter(key) && key != KEY_ESCAPE;
	if (key == KEY_ESCAPE || key == KEY_CONTROL_U) {
		length = 0;
	} else if (key_is_backspace(key)) {
		while (length > 0 && (filter[--length] & 0xc0) == 0x80)
			;
	} else if (key >= ' ' && key <= UINT8_MAX && length < FILTER_LENGTH_MAX) {
		filter[length++] = (char)key;
	} else {
		return;
	}
	filter[length] = '\0';
	go_to_top(browser);
}

static int grid_top(const struct browser *browser)
{
	return browser->board->n_sheets > 1 ? 2 : 1;
}

static int act(struct browser *browser, int key)
{
	const int page = LINES - grid_top(browser) - GRID_HEADING_LINES - FOOT_LINES;
	const bool is_text = browser->is_typing && key <= UINT8_MAX;

	if (!is_text &&
	    key_moves(key, &browser->selected, MAX(browser->listing.count, 1) - 1, page)) {
		/* Whoever is busiest stays in view for one who has gone back to the top. */
		if (browser->selected > 0)
			return follow(browser);
		go_to_top(browser);
	} else if (browser->is_typing || key == KEY_ESCAPE) {
		type(browser, key);
	} else if (key == '/') {
		browser->is_typing = true;
	} else if (key == 't') {
		browser->arrangement.as_tree ^= true;
	} else if (key == 'r') {
		browser->arrangement.reversed ^= true;
		go_to_top(browser);
	} else if (key == '-' || key == '+' || key == '=') {
		return follow(browser) < 0 ? -ENOMEM : fold(browser, key == '-');
	} else if (browser->sheet && key_tab_step(key) != 0) {
		return turn_by(browser, key_tab_step(key));
	} else if (browser->sheet && (key == KEY_LEFT || key == '<' || key == 'h')) {
		go_to_top(browser);
		return move_sort(browser, -1);
	} else if (browser->sheet && (key == KEY_RIGHT || key == '>' || key == 'l')) {
		go_to_top(browser);
		return move_sort(browser, 1);
	}
	return 0;
}

int browser_press(struct browser *browser, int key)
{
	const int r = act(browser, key);

	return r < 0 ? r : browser_update(browser);
}

void browser_summarize(const struct browser *browser, struct buffer *out)
{
	const struct sheet *sheet = browser->sheet;

	if (!sheet)
		return;
	if (browser->filter[0] != '\0')
		buffer_printf(out, "%s of ", number_exact(browser->listing.n_matches).text);
	buffer_printf(out, "%s %s%s", number_exact(sheet->n_rows).text,
	              sheet->of_devices ? "device" : "cgroup", sheet->n_rows == 1 ? "" : "s");
	if (browser->filter[0] != '\0')
		buffer_printf(out, " match '%s'", browser->filter);
	else
		buffer_printf(out, " of profile %s", sheet->profile);
}

static void draw_sheets(const struct browser *browser)
{
	_cleanup_(text_list_deinit) struct text_list titles = {};
	const struct board *board = browser->board;

	for (size_t i = 0; i < board->n_sheets; i++)
		if (text_list_add(&titles, "%s%s", board->sheets[i].profile,
		                  board->sheets[i].of_devices ? "/devices" : "") < 0)
			return;
	paint_tabs(1, (const char *const *)titles.items, titles.count,
	           (size_t)(browser->sheet - board->sheets));
}

/* The sorted column if anything is to be said of it, and else the worst of the row. */
static const struct cell *cell_to_explain(const struct browser *browser, const struct row *row)
{
	static const int concern[] = {
		[TRUST_ESTIMATE] = 2, [TRUST_ABSENT] = 1, [TRUST_FAULT] = 3
	};
	const struct cell *chosen = NULL;
	int most = 0;

	for (const struct cell *cell = row->cells; cell < row->cells + row->n_cells; cell++) {
		const int own = concern[figure_trust(cell, browser->board->tick)];

		if (own > 0 && cell->column == browser->arrangement.column)
			return cell;
		if (own > most && !cell->column->is_metric) {
			chosen = cell;
			most = own;
		}
	}
	return chosen;
}

static void draw_selection(const struct browser *browser, const struct entry *entry)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const struct cell *cell = entry->row ? cell_to_explain(browser, entry->row) : NULL;

	buffer_append(&text, entry->path, entry->length);
	paint((struct field){ LINES - 3, 0, COLS }, FIT_PATH, STYLE_STRONG, buffer_text(&text));

	buffer_clear(&text);
	if (cell) {
		buffer_printf(&text, "%s: ", cell->column->name);
		figure_explain(&text, cell, browser->board->tick);
	} else if (!entry->row) {
		buffer_puts(&text, "not counted itself, or left out by the filter");
	}
	paint_line(LINES - 2, STYLE_PLAIN, "%s", buffer_text(&text));
}

void browser_draw(struct browser *browser)
{
	const int y = grid_top(browser);
	const struct grid grid = {
		browser->sheet,
		&browser->listing,
		&browser->arrangement,
		browser->board->tick,
		y,
		LINES - y - FOOT_LINES,
		browser->selected,
	};

	if (browser->board->n_sheets > 1)
		draw_sheets(browser);
	if (browser->sheet)
		grid_draw(&grid, &browser->scroll);

	if (browser_selection(browser))
		draw_selection(browser, browser_selection(browser));
	else if (browser->sheet)
		paint_line(y + GRID_HEADING_LINES, STYLE_PLAIN,
		           "Nothing matches the filter. Esc clears it.");
	else if (browser->board->elapsed_ns > 0)
		paint_line(2, STYLE_PLAIN, "No counted cgroup matches yet%s",
		           geteuid() == 0 ? ". 'pmuctl status' shows what is selected."
		                          : ", of those that you may read.");
	else
		paint_line(2, STYLE_PLAIN, "Waiting for the first interval.");

	if (browser->is_typing)
		paint_line(LINES - 1, STYLE_BAR, "Filter: %s_   Enter keeps it, Esc clears it",
		           browser->filter);
	else
		paint_line(LINES - 1, STYLE_BAR,
		           "? help  q quit  Enter open  / filter  <> sort  t %s  p pause%s",
		           browser->arrangement.as_tree ? "list" : "tree",
		           browser->board->n_sheets > 1 ? "  Tab profile" : "");
}
