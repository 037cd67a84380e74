#include "cli/top/rate-table.h"

#include "cli/common/cgroup-label.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/client/counter-state.h"

#include <math.h>

/* The state of rate_table_update() while it stores one reading in its row. */
struct row_update {
	struct rate_table *table;
	struct rate_row *row;
	uint64_t tick;

	/* Where to start the next search, since readings list their events in one order. */
	size_t next_column;
	size_t next_cell;
};

static void column_free(struct rate_column *column)
{
	free(column->name);
	free(column->unit);
	free(column->heading);
	free(column);
}

DEFINE_CLEANUP(struct rate_column *, column_free)

static struct rate_column *column_new(const char *name, const char *unit, bool is_metric)
{
	_cleanup_(column_freep) struct rate_column *column = calloc(1, sizeof(*column));

	if (!column)
		return NULL;
	column->name = strdup(name);
	column->unit = strdup(unit);
	column->is_metric = is_metric;
	column->is_time = !is_metric && text_equal(unit, "ns");
	column->is_percentage = column->is_time || (is_metric && text_equal(unit, "%"));
	if (*unit == '\0' || column->is_percentage)
		column->heading = strdup(name);
	else
		column->heading = text_format("%s %s%s", name, unit, is_metric ? "" : "/s");
	return column->name && column->unit && column->heading ? TAKE(column) : NULL;
}

static void row_free(struct rate_row *row)
{
	for (size_t i = 0; i < row->n_cells; i++)
		free(row->cells[i].reason);
	free(row->cells);
	free(row->label);
	free(row);
}

void rate_table_deinit(struct rate_table *table)
{
	for (size_t i = 0; i < table->n_rows; i++)
		row_free(table->rows[i]);
	for (size_t i = 0; i < table->n_columns; i++)
		column_free(table->columns[i]);
	free(table->rows);
	free(table->columns);
	free(table->profile);
}

/* A slash sorts before every other byte, so that descendants follow their ancestor. */
static int sort_rank(char byte)
{
	if (byte == '\0')
		return 0;
	return byte == '/' ? 1 : (uint8_t)byte + 1;
}

int rate_table_compare_names(const char *a, const char *b)
{
	for (; *a == *b && *a != '\0'; b++)
		a++;
	return sort_rank(*a) - sort_rank(*b);
}

/* Returns whether the row exists. *ret is its index, or the index to insert it at. */
static bool find_row(const struct rate_table *table, const char *name, size_t *ret)
{
	size_t low = 0;

	for (size_t high = table->n_rows; low < high;) {
		const size_t middle = (low + high) / 2;

		if (rate_table_compare_names(table->rows[middle]->name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	*ret = low;
	return low < table->n_rows && text_equal(table->rows[low]->name, name);
}

const struct rate_row *rate_table_row(const struct rate_table *table, const char *name)
{
	size_t at = 0;

	return find_row(table, name, &at) ? table->rows[at] : NULL;
}

const struct rate_column *rate_table_column(const struct rate_table *table, const char *name)
{
	const struct rate_column *in_other_case = NULL;

	for (size_t i = 0; i < table->n_columns; i++) {
		if (text_equal(table->columns[i]->name, name))
			return table->columns[i];
		if (text_equal_fold(table->columns[i]->name, name))
			in_other_case = table->columns[i];
	}
	return in_other_case;
}

const struct rate_column *rate_table_sort_column(const struct rate_table *table, const char *name)
{
	const struct rate_column *named = name ? rate_table_column(table, name) : NULL;

	if (named || table->n_columns == 0 || (name && text_equal_fold(name, "name")))
		return named;
	/* A port's counters are in alphabetical order. Prefer its traffic, which has a unit. */
	for (size_t i = 0; table->of_devices && i < table->n_columns; i++)
		if (*table->columns[i]->unit != '\0')
			return table->columns[i];
	return table->columns[0];
}

const struct rate_cell *rate_row_cell(const struct rate_row *row, const struct rate_column *column)
{
	for (size_t i = 0; i < row->n_cells; i++)
		if (row->cells[i].column == column)
			return &row->cells[i];
	return NULL;
}

static struct rate_row *ensure_row(struct rate_table *table, const char *name)
{
	size_t at = 0;

	if (find_row(table, name, &at))
		return table->rows[at];

	const size_t size = strlen(name) + 1;
	_cleanup_free_ struct rate_row *row = calloc(1, sizeof(*row) + size);

	if (!row || !ARRAY_APPEND(table->rows, table->n_rows))
		return NULL;
	memcpy(row->name, name, size);
	for (size_t i = table->n_rows - 1; i > at; i--)
		table->rows[i] = table->rows[i - 1];
	return table->rows[at] = TAKE(row);
}

static struct rate_column *ensure_column(struct row_update *update, const char *name,
                                         const char *unit, bool is_metric)
{
	struct rate_table *table = update->table;

	for (size_t i = 0; i < table->n_columns; i++) {
		const size_t at = (update->next_column + i) % table->n_columns;
		struct rate_column *known = table->columns[at];

		if (known->is_metric == is_metric && text_equal(known->name, name) &&
		    text_equal(known->unit, unit)) {
			update->next_column = at + 1;
			return known;
		}
	}

	_cleanup_(column_freep) struct rate_column *column = column_new(name, unit, is_metric);
	const size_t at = update->next_column > 0 ? update->next_column : table->n_columns;

	if (!column || !ARRAY_APPEND(table->columns, table->n_columns))
		return NULL;
	for (size_t i = table->n_columns - 1; i > at; i--)
		table->columns[i] = table->columns[i - 1];
	update->next_column = at + 1;
	return table->columns[at] = TAKE(column);
}

static struct rate_cell *ensure_cell(struct row_update *update, struct rate_column *column)
{
	struct rate_row *row = update->row;

	for (size_t i = 0; i < row->n_cells; i++) {
		const size_t at = (update->next_cell + i) % row->n_cells;

		if (row->cells[at].column == column) {
			update->next_cell = at + 1;
			return &row->cells[at];
		}
	}

	struct rate_cell *cell = ARRAY_APPEND(row->cells, row->n_cells);

	if (cell)
		*cell = (struct rate_cell){ column, .first_tick = update->tick,
			                    .tick = update->tick };
	return cell;
}

/* Returns the cell, or NULL if memory runs out. */
static struct rate_cell *set_cell(struct row_update *update, struct rate_column *column,
                                  enum pmud_state state, double value)
{
	struct rate_cell *cell = column ? ensure_cell(update, column) : NULL;
	const uint64_t tick = update->tick;

	if (!cell)
		return NULL;
	if (column->tick != tick)
		column->states = 0;
	column->states |= 1U << state;
	column->tick = tick;

	for (uint64_t age = 1; age < HISTORY_LENGTH && cell->tick + age < tick; age++)
		cell->history[(tick - age) % HISTORY_LENGTH] = NAN;
	cell->history[tick % HISTORY_LENGTH] =
		counter_state_is_complete(state) ? (float)value : NAN;
	cell->tick = tick;
	cell->state = state;
	cell->value = value;
	cell->running = NAN;
	return cell;
}

static int set_counter(struct row_update *update, const struct pmud_snapshot *snapshot,
                       const struct pmud_counter *counter)
{
	const enum pmud_state state = counter->state;
	const bool has_rate = counter_state_is_complete(state) || state == PMUD_STATE_PARTIAL;
	struct rate_column *column =
		ensure_column(update, counter->event, counter->unit ?: "", false);
	struct rate_cell *cell = set_cell(
		update, column, state, has_rate ? snapshot_rate(snapshot, counter) : (double)NAN);

	if (!cell)
		return -ENOMEM;
	if (counter->running_ns != PMUD_UNKNOWN && counter->enabled_ns > 0)
		cell->running = (double)counter->running_ns / (double)counter->enabled_ns;
	free(cell->reason);
	cell->reason = counter->reason ? strdup(counter->reason) : NULL;
	return counter->reason && !cell->reason ? -ENOMEM : 0;
}

/*
 * This is the only state that top derives by itself. The daemon reports no state for a metric, and
 * does not say which counters the metric is computed from. So a metric counts as estimated if any
 * counter of its reading is.
 */
static enum pmud_state derive_metric_state(const struct decoded_reading *reading)
{
	for (size_t i = 0; i < reading->n_counters; i++)
		if (reading->counters[i].state == PMUD_STATE_ESTIMATED)
			return PMUD_STATE_ESTIMATED;
	return PMUD_STATE_COUNTED;
}

int rate_table_update(struct rate_table *table, const struct pmud_snapshot *snapshot,
                      const struct decoded_reading *reading, uint64_t tick)
{
	struct rate_row *row = ensure_row(table, reading->public.device ?: reading->public.cgroup);
	struct row_update update = { .table = table, .row = row, .tick = tick };
	const enum pmud_state metric_state = derive_metric_state(reading);

	if (!row)
		return -ENOMEM;
	/* A restarted service is a new cgroup with the old name. The row follows the new one. */
	if (reading->public.gone && row->tick == tick && !row->gone)
		return 0;
	row->tick = tick;
	row->gone = reading->public.gone;
	free(TAKE(row->label));
	if (container_names_any(&reading->names)) {
		row->label = cgroup_label_of_reading(reading);
		if (!row->label)
			return -ENOMEM;
	}

	/* New columns are inserted in the order of these steps. */
	if (reading->n_counters > 0 && set_counter(&update, snapshot, reading->counters) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < reading->n_metrics; i++) {
		const struct pmud_metric *metric = &reading->metrics[i];
		struct rate_column *column =
			ensure_column(&update, metric->name, metric->unit ?: "", true);

		if (!set_cell(&update, column, metric_state, metric->value * metric->scale))
			return -ENOMEM;
	}
	for (size_t i = 1; i < reading->n_counters; i++)
		if (set_counter(&update, snapshot, &reading->counters[i]) < 0)
			return -ENOMEM;
	return 0;
}

static void prune_cells(struct rate_row *row)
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

void rate_table_prune(struct rate_table *table, uint64_t tick)
{
	size_t n_rows = 0;
	size_t n_columns = 0;

	for (size_t i = 0; i < table->n_rows; i++) {
		if (table->rows[i]->tick == tick) {
			prune_cells(table->rows[i]);
			table->rows[n_rows++] = table->rows[i];
		} else {
			row_free(table->rows[i]);
		}
	}
	for (size_t i = 0; i < table->n_columns; i++) {
		if (table->columns[i]->tick == tick)
			table->columns[n_columns++] = table->columns[i];
		else
			column_free(table->columns[i]);
	}
	table->n_rows = n_rows;
	table->n_columns = n_columns;
}
