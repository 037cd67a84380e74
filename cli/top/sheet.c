#include "cli/top/sheet.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/client/counter-state.h"

#include <math.h>

/* One reading on its way in. */
struct intake {
	struct sheet *sheet;
	struct row *row;
	uint64_t tick;
	double seconds;
	bool has_estimate;
	/* Where the next column and cell are likely to be, since readings keep their order. */
	size_t next_column;
	size_t next_cell;
};

static void column_free(struct column *column)
{
	free(column->name);
	free(column->unit);
	free(column);
}

DEFINE_CLEANUP(struct column *, column_free)

static void row_free(struct row *row)
{
	for (size_t i = 0; i < row->n_cells; i++)
		free(row->cells[i].reason);
	free(row->cells);
	free(row->name);
	free(row);
}

DEFINE_CLEANUP(struct row *, row_free)

void sheet_deinit(struct sheet *sheet)
{
	for (size_t i = 0; i < sheet->n_rows; i++)
		row_free(sheet->rows[i]);
	for (size_t i = 0; i < sheet->n_columns; i++)
		column_free(sheet->columns[i]);
	free(sheet->rows);
	free(sheet->columns);
	free(sheet->profile);
}

static int rank_of(char byte)
{
	return byte == '\0' ? 0 : byte == '/' ? 1 : (uint8_t)byte + 1;
}

int sheet_compare_names(const char *a, const char *b)
{
	for (; *a == *b && *a != '\0'; b++)
		a++;
	return rank_of(*a) - rank_of(*b);
}

/* Whether there is such a row. *ret is its place, or the one that it would take. */
static bool find_row(const struct sheet *sheet, const char *name, size_t *ret)
{
	size_t low = 0;

	for (size_t high = sheet->n_rows; low < high;) {
		const size_t middle = (low + high) / 2;

		if (sheet_compare_names(sheet->rows[middle]->name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	*ret = low;
	return low < sheet->n_rows && text_equal(sheet->rows[low]->name, name);
}

const struct row *sheet_row(const struct sheet *sheet, const char *name)
{
	size_t at = 0;

	return find_row(sheet, name, &at) ? sheet->rows[at] : NULL;
}

const struct column *sheet_column(const struct sheet *sheet, const char *name)
{
	const struct column *near = NULL;

	for (size_t i = 0; i < sheet->n_columns; i++) {
		if (text_equal(sheet->columns[i]->name, name))
			return sheet->columns[i];
		if (text_equal_fold(sheet->columns[i]->name, name))
			near = sheet->columns[i];
	}
	return near;
}

const struct column *sheet_sort_column(const struct sheet *sheet, const char *name)
{
	const struct column *named = name ? sheet_column(sheet, name) : NULL;

	if (named || sheet->n_columns == 0 || (name && text_equal_fold(name, "name")))
		return named;
	/* A port's counters come by the alphabet, and its traffic is what makes it busy. */
	for (size_t i = 0; sheet->of_devices && i < sheet->n_columns; i++)
		if (*sheet->columns[i]->unit != '\0')
			return sheet->columns[i];
	return sheet->columns[0];
}

const struct cell *row_cell(const struct row *row, const struct column *column)
{
	for (size_t i = 0; i < row->n_cells; i++)
		if (row->cells[i].column == column)
			return &row->cells[i];
	return NULL;
}

static struct row *get_row(struct sheet *sheet, const char *name)
{
	size_t at = 0;

	if (find_row(sheet, name, &at))
		return sheet->rows[at];

	_cleanup_(row_freep) struct row *row = calloc(1, sizeof(*row));

	if (row)
		row->name = strdup(name);
	if (!row || !row->name || !ARRAY_APPEND(sheet->rows, sheet->n_rows))
		return NULL;
	for (size_t i = sheet->n_rows - 1; i > at; i--)
		sheet->rows[i] = sheet->rows[i - 1];
	return sheet->rows[at] = TAKE(row);
}

static struct column *get_column(struct intake *intake, const char *name, const char *unit,
                                 bool is_metric)
{
	struct sheet *sheet = intake->sheet;

	for (size_t i = 0; i < sheet->n_columns; i++) {
		const size_t at = (intake->next_column + i) % sheet->n_columns;
		struct column *known = sheet->columns[at];

		if (known->is_metric == is_metric && text_equal(known->name, name) &&
		    text_equal(known->unit, unit)) {
			intake->next_column = at + 1;
			return known;
		}
	}

	_cleanup_(column_freep) struct column *column = calloc(1, sizeof(*column));
	const size_t at = intake->next_column > 0 ? intake->next_column : sheet->n_columns;

	if (column)
		*column = (struct column){ strdup(name), strdup(unit), is_metric, 0 };
	if (!column || !column->name || !column->unit ||
	    !ARRAY_APPEND(sheet->columns, sheet->n_columns))
		return NULL;
	for (size_t i = sheet->n_columns - 1; i > at; i--)
		sheet->columns[i] = sheet->columns[i - 1];
	intake->next_column = at + 1;
	return sheet->columns[at] = TAKE(column);
}

static struct cell *get_cell(struct intake *intake, const struct item *item)
{
	struct column *column = get_column(intake, item->name, item->unit, item->is_metric);
	struct row *row = intake->row;

	if (!column)
		return NULL;
	column->tick = intake->tick;
	for (size_t i = 0; i < row->n_cells; i++) {
		const size_t at = (intake->next_cell + i) % row->n_cells;

		if (row->cells[at].column == column) {
			intake->next_cell = at + 1;
			return &row->cells[at];
		}
	}

	struct cell *cell = ARRAY_APPEND(row->cells, row->n_cells);

	if (cell)
		*cell = (struct cell){ column, .first_tick = intake->tick, .tick = intake->tick };
	return cell;
}

static void remember(struct cell *cell, uint64_t tick)
{
	for (uint64_t age = 1; age < HISTORY_LENGTH && cell->tick + age < tick; age++)
		cell->history[(tick - age) % HISTORY_LENGTH] = NAN;
	cell->history[tick % HISTORY_LENGTH] =
		counter_state_is_complete(cell->state) ? (float)cell->value : NAN;
	cell->tick = tick;
}

static int take_item(struct intake *intake, const struct item *item)
{
	struct cell *cell = get_cell(intake, item);
	const bool is_number =
		counter_state_is_complete(item->state) || item->state == PMUD_STATE_PARTIAL;

	if (!cell)
		return -ENOMEM;
	cell->state = item->is_metric && intake->has_estimate ? PMUD_STATE_ESTIMATED : item->state;
	cell->value = is_number ? item->quantity : (double)NAN;
	if (!item->is_metric)
		cell->value /= item->seconds > 0 ? item->seconds : intake->seconds;
	cell->running = item->running;
	remember(cell, intake->tick);

	if (text_equal(cell->reason ? cell->reason : "", item->reason))
		return 0;
	free(cell->reason);
	cell->reason = *item->reason != '\0' ? strdup(item->reason) : NULL;
	return *item->reason == '\0' || cell->reason ? 0 : -ENOMEM;
}

int sheet_take(struct sheet *sheet, const struct interval *interval, const struct reading *reading,
               uint64_t tick)
{
	const size_t first = reading->first_item;
	const size_t end = first + reading->n_items;
	const struct item *items = interval->items;
	struct row *row = get_row(sheet, reading->name);
	struct intake intake = { sheet, row, tick, .seconds = (double)interval->elapsed_ns / 1e9 };

	if (!row)
		return -ENOMEM;
	/* A restarted service is a new cgroup under the old name, and the row goes on with it. */
	if (reading->gone && row->tick == tick && !row->gone)
		return 0;
	row->tick = tick;
	row->gone = reading->gone;

	for (size_t i = first; i < end; i++)
		intake.has_estimate |= items[i].state == PMUD_STATE_ESTIMATED;

	int r = 0;

	for (size_t i = first; r == 0 && i < end; i++)
		if (i == first || items[i].is_metric)
			r = take_item(&intake, &items[i]);
	for (size_t i = first + 1; r == 0 && i < end; i++)
		if (!items[i].is_metric)
			r = take_item(&intake, &items[i]);
	return r;
}

static void sweep_cells(struct row *row)
{
	size_t kept = 0;

	for (size_t i = 0; i < row->n_cells; i++) {
		if (row->cells[i].tick != row->tick)
			free(row->cells[i].reason);
		else if (kept++ != i)
			row->cells[kept - 1] = row->cells[i];
	}
	row->n_cells = kept;
}

void sheet_sweep(struct sheet *sheet, uint64_t tick)
{
	size_t n_rows = 0;
	size_t n_columns = 0;

	for (size_t i = 0; i < sheet->n_rows; i++) {
		if (sheet->rows[i]->tick == tick) {
			sweep_cells(sheet->rows[i]);
			sheet->rows[n_rows++] = sheet->rows[i];
		} else {
			row_free(sheet->rows[i]);
		}
	}
	for (size_t i = 0; i < sheet->n_columns; i++) {
		if (sheet->columns[i]->tick == tick)
			sheet->columns[n_columns++] = sheet->columns[i];
		else
			column_free(sheet->columns[i]);
	}
	sheet->n_rows = n_rows;
	sheet->n_columns = n_columns;
}
