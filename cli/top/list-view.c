#include "cli/top/list-view.h"

#include "cli/top/advice.h"
#include "cli/top/draw.h"
#include "cli/top/keys.h"
#include "cli/top/rate-format.h"
#include "lib/base/cleanup.h"
#include "lib/client/error-reply.h"

enum {
	/* The selected row's name, the explanation of its state, and the keys. */
	FOOTER_LINES = 3
};

void list_view_deinit(struct list_view *view)
{
	free(view->profile);
	free(view->sort);
	free(view->followed);
	text_list_deinit(&view->folded);
	row_list_deinit(&view->rows);
}

/* Copies at most length bytes. */
static int replace_text(char **text, const char *with, size_t length)
{
	free(*text);
	*text = strndup(with, length);
	return *text ? 0 : -ENOMEM;
}

const struct row_list_entry *list_view_selection(const struct list_view *view)
{
	return view->rows.count > 0 ? &view->rows.entries[view->selected] : NULL;
}

static void go_to_top(struct list_view *view)
{
	free(TAKE(view->followed));
	view->selected = 0;
}

static int show_table(struct list_view *view, const struct rate_table *table)
{
	view->of_devices = table->of_devices;
	return replace_text(&view->profile, table->profile, strlen(table->profile));
}

static const struct rate_table *find_table(const struct list_view *view)
{
	const struct model *model = view->model;

	for (size_t i = 0; view->profile && i < model->n_tables; i++)
		if (model->tables[i].of_devices == view->of_devices &&
		    text_equal(model->tables[i].profile, view->profile))
			return &model->tables[i];
	return model->n_tables > 0 ? model->tables : NULL;
}

int list_view_update(struct list_view *view)
{
	const struct rate_table *table = find_table(view);
	struct row_list_options *options = &view->options;
	struct row_list *rows = &view->rows;

	view->table = table;
	row_list_deinit(rows);
	if (!table)
		return 0;
	if (!view->profile && show_table(view, table) < 0)
		return -ENOMEM;

	options->column = view->by_name ? NULL : rate_table_sort_column(table, view->sort);
	options->filter = view->filter;
	options->folded = &view->folded;

	const int r = row_list_build(rows, table, options);

	view->selected = MIN(view->selected, MAX(rows->count, 1) - 1);
	for (size_t i = 0; view->followed && i < rows->count; i++)
		if (row_list_entry_is(&rows->entries[i], view->followed))
			view->selected = i;
	return r;
}

int list_view_sort_by(struct list_view *view, const char *name)
{
	const struct model *model = view->model;

	if (replace_text(&view->sort, name, strlen(name)) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < model->n_tables; i++)
		if (rate_table_column(&model->tables[i], name))
			return show_table(view, &model->tables[i]);
	return 0;
}

/* Sorts by the next or the previous column. Position 0 is the column of names. */
static int move_sort(struct list_view *view, int step)
{
	const struct rate_table *table = view->table;
	size_t position = 0;

	for (size_t i = 0; i < table->n_columns; i++)
		if (table->columns[i] == view->options.column)
			position = i + 1;
	position = step < 0 ? position - MIN(position, 1) : MIN(position + 1, table->n_columns);
	view->by_name = position == 0;
	if (position == 0)
		return 0;

	const char *name = table->columns[position - 1]->name;

	return replace_text(&view->sort, name, strlen(name));
}

static int show_next_table(struct list_view *view, int step)
{
	const struct model *model = view->model;
	const size_t at = (size_t)(view->table - model->tables);
	const size_t next = step > 0 ? at + 1 : at + model->n_tables - 1;

	view->selected = 0;
	return show_table(view, &model->tables[next % model->n_tables]);
}

static int follow_selection(struct list_view *view)
{
	const struct row_list_entry *entry = list_view_selection(view);

	return entry ? replace_text(&view->followed, entry->path, entry->length) : 0;
}

static int fold_selection(struct list_view *view, bool wanted)
{
	const struct row_list_entry *entry = list_view_selection(view);
	struct text_list *folded = &view->folded;

	if (!entry || !entry->has_children || wanted == (entry->n_hidden > 0))
		return 0;
	if (wanted)
		return text_list_add(folded, "%.*s", (int)entry->length, entry->path);
	for (size_t i = 0; i < folded->count; i++) {
		if (row_list_entry_is(entry, folded->items[i])) {
			free(folded->items[i]);
			folded->items[i] = folded->items[--folded->count];
			break;
		}
	}
	return 0;
}

static void edit_filter(struct list_view *view, int key)
{
	char *filter = view->filter;
	size_t length = strlen(filter);

	view->is_typing = !key_is_enter(key) && key != KEY_ESCAPE;
	if (key == KEY_ESCAPE || key == KEY_CONTROL_U) {
		length = 0;
	} else if (key_is_backspace(key)) {
		/* Back to the first byte of the last character. */
		while (length > 0 && (filter[--length] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key <= UINT8_MAX && length < FILTER_LENGTH_MAX) {
		filter[length++] = (char)key;
	} else {
		return;
	}
	filter[length] = '\0';
	go_to_top(view);
}

static int grid_top(const struct list_view *view)
{
	return view->model->n_tables > 1 ? 2 : 1;
}

static int handle_key(struct list_view *view, int key)
{
	const int page = LINES - grid_top(view) - GRID_HEADING_LINES - FOOTER_LINES;
	const int sort_step = key_horizontal_step(key) + (key == '>') - (key == '<');
	const bool is_text = view->is_typing && key <= UINT8_MAX;

	if (!is_text && key_moves(key, &view->selected, MAX(view->rows.count, 1) - 1, page)) {
		/*
		 * On the first line the selection is not tied to a row, so the busiest row stays in
		 * view when the order changes.
		 */
		if (view->selected > 0)
			return follow_selection(view);
		go_to_top(view);
	} else if (view->is_typing || key == KEY_ESCAPE) {
		edit_filter(view, key);
	} else if (key == '/') {
		view->is_typing = true;
	} else if (key == 't') {
		view->options.as_tree = !view->options.as_tree;
	} else if (key == 'r') {
		view->options.reversed = !view->options.reversed;
		go_to_top(view);
	} else if (key == '-' || key == '+' || key == '=') {
		return follow_selection(view) < 0 ? -ENOMEM : fold_selection(view, key == '-');
	} else if (view->table && key_tab_step(key) != 0) {
		return show_next_table(view, key_tab_step(key));
	} else if (view->table && sort_step != 0) {
		go_to_top(view);
		return move_sort(view, sort_step);
	}
	return 0;
}

int list_view_handle_key(struct list_view *view, int key)
{
	const int r = handle_key(view, key);

	return r < 0 ? r : list_view_update(view);
}

void list_view_summarize(const struct list_view *view, struct buffer *out)
{
	const struct rate_table *table = view->table;

	if (!table)
		return;
	if (view->filter[0] != '\0')
		buffer_printf(out, "%s of ", number_exact(view->rows.n_matches).text);
	buffer_puts(out, number_of(table->n_rows, table->of_devices ? "device" : "cgroup").text);
	if (view->filter[0] != '\0')
		buffer_printf(out, " match '%s'", view->filter);
	else
		buffer_printf(out, " of profile %s", table->profile);
}

static void draw_table_tabs(const struct list_view *view)
{
	_cleanup_(text_list_deinit) struct text_list titles = {};
	const struct model *model = view->model;

	for (size_t i = 0; i < model->n_tables; i++)
		if (text_list_add(&titles, "%s%s", model->tables[i].profile,
		                  model->tables[i].of_devices ? "/devices" : "") < 0)
			return;
	draw_tabs(1, (const char *const *)titles.items, titles.count,
	          (size_t)(view->table - model->tables));
}

/*
 * The cell whose state the footer explains: that of the sort column if it is not exact, and
 * otherwise the row's counter in the worst state. NULL if neither applies.
 */
static const struct rate_cell *cell_to_explain(const struct list_view *view,
                                               const struct rate_row *row)
{
	static const int severities[] = {
		[TRUST_ESTIMATE] = 2, [TRUST_ABSENT] = 1, [TRUST_FAULT] = 3
	};
	const struct rate_cell *chosen = NULL;
	int worst = 0;

	for (const struct rate_cell *cell = row->cells; cell < row->cells + row->n_cells; cell++) {
		const int severity = severities[rate_format_trust(cell, view->model->tick)];

		if (severity > 0 && cell->column == view->options.column)
			return cell;
		if (severity > worst && !cell->column->is_metric) {
			chosen = cell;
			worst = severity;
		}
	}
	return chosen;
}

static void draw_selection(const struct list_view *view, const struct row_list_entry *entry)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	_cleanup_(buffer_deinit) struct buffer message = {};
	const struct rate_cell *cell = entry->row ? cell_to_explain(view, entry->row) : NULL;
	const char *label = entry->row ? entry->row->label : NULL;

	if (label)
		buffer_printf(&text, "%s  ", label);
	buffer_append(&text, entry->path, entry->length);
	draw_text(LINES - 3, 0, COLS, label ? FIT_LEFT : FIT_PATH, STYLE_STRONG,
	          buffer_text(&text));

	buffer_clear(&text);
	if (cell) {
		buffer_printf(&text, "%s: ", cell->column->name);
		rate_format_state(&text, cell, view->model->tick);
	} else if (!entry->row) {
		buffer_puts(&text, "not counted itself, or left out by the filter");
	}
	advice_remove(&message, buffer_text(&text));
	draw_line(LINES - 2, STYLE_PLAIN, "%s", buffer_text(&message));
}

static void draw_no_access(void)
{
	draw_line(2, STYLE_STRONG, "You have no access to pmud's readings.");
	draw_line(3, STYLE_PLAIN, "Either " ERROR_REPLY_GET_ACCESS ".");
}

void list_view_draw(struct list_view *view)
{
	const int y = grid_top(view);
	const struct grid grid = {
		.table = view->table,
		.rows = &view->rows,
		.options = &view->options,
		.tick = view->model->tick,
		.y = y,
		.height = LINES - y - FOOTER_LINES,
		.selected = view->selected,
	};

	if (view->model->n_tables > 1)
		draw_table_tabs(view);
	if (view->table)
		grid_draw(&grid, &view->scroll);

	if (list_view_selection(view))
		draw_selection(view, list_view_selection(view));
	else if (view->table)
		draw_line(y + GRID_HEADING_LINES, STYLE_PLAIN,
		          "Nothing matches the filter. Esc clears it.");
	else if (view->has_no_access)
		draw_no_access();
	else if (view->model->elapsed_ns > 0)
		draw_line(2, STYLE_PLAIN, "No counted cgroup matches yet%s",
		          geteuid() == 0 ? "." : ", of those that you may read.");
	else
		draw_line(2, STYLE_PLAIN, "Waiting for the first interval.");

	if (view->is_typing)
		draw_line(LINES - 1, STYLE_BAR, "Filter: %s_   Enter keeps it, Esc clears it",
		          view->filter);
	else
		draw_line(LINES - 1, STYLE_BAR,
		          "? help  q quit  Enter open  %s/ filter  <> sort  t %s  %s%s",
		          view->table && view->table->of_devices ? "" : "y why  ",
		          view->options.as_tree ? "list" : "tree",
		          view->is_past ? "[] {} () time" : "p pause",
		          view->model->n_tables > 1 ? "  Tab profile" : "");
}
