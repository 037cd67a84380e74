#include "cli/top/plain.h"

#include "cli/common/output.h"
#include "cli/common/readings.h"
#include "cli/common/table.h"
#include "cli/top/figure.h"
#include "cli/top/listing.h"
#include "cli/top/model.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"

#include <poll.h>

enum {
	NOTES_MAX = 32
};

static int note_reason(struct text_list *notes, const struct cell *cell, uint64_t tick)
{
	_cleanup_(buffer_deinit) struct buffer note = {};

	if (!cell || !cell->reason || notes->count == NOTES_MAX)
		return 0;
	buffer_printf(&note, "%s: ", cell->column->name);
	figure_explain(&note, cell, tick);
	return text_list_contains(notes, buffer_text(&note))
	               ? 0
	               : text_list_add(notes, "%s", buffer_text(&note));
}

static void add_headings(struct table *table, const struct sheet *sheet)
{
	for (size_t i = 0; i < sheet->n_columns; i++) {
		_cleanup_(buffer_deinit) struct buffer heading = {};

		figure_heading(&heading, sheet->columns[i]);
		table_add(table, "%s", buffer_text(&heading));
	}
	table_add(table, "%s", sheet->of_devices ? "DEVICE" : "CGROUP");
}

/* The name comes last, since it may be long, and may hold spaces. */
static void add_row(struct table *table, struct text_list *notes, const struct sheet *sheet,
                    const struct row *row)
{
	for (size_t i = 0; i < sheet->n_columns; i++) {
		const struct cell *cell = row_cell(row, sheet->columns[i]);

		table_add(table, "%s", cell ? figure_text(cell, row->tick).text : "-");
		table->failed |= note_reason(notes, cell, row->tick) < 0;
	}
	table_add_name(table, row->name, row->gone);
}

static int print_sheet(const struct sheet *sheet, const char *sort)
{
	_cleanup_free_ char *alignment = calloc(sheet->n_columns + 2, 1);
	_cleanup_(table_deinit) struct table table = { .alignment = alignment };
	_cleanup_(text_list_deinit) struct text_list notes = {};
	_cleanup_(listing_deinit) struct listing listing = {};
	const struct arrangement arrangement = { .column = sheet_sort_column(sheet, sort) };

	if (!alignment || listing_make(&listing, sheet, &arrangement) < 0)
		return output_failure("out of memory");
	memset(alignment, 'r', sheet->n_columns);
	alignment[sheet->n_columns] = 'l';

	add_headings(&table, sheet);
	for (size_t i = 0; i < listing.count; i++)
		add_row(&table, &notes, sheet, listing.entries[i].row);

	const int status = table_print(&table, true);

	for (size_t i = 0; i < notes.count; i++)
		output_line(stdout, "%s", notes.items[i]);
	return status;
}

static int print_board(const struct board *board, const char *sort)
{
	int status = EXIT_SUCCESS;

	for (size_t i = 0; status == EXIT_SUCCESS && i < board->n_sheets; i++) {
		if (i > 0 || board->tick > 1)
			putchar('\n');
		output_line(stdout, "%s  rates over %s  profile %s",
		            readings_time_of_day(board->time_ns).text,
		            number_duration((double)board->elapsed_ns).text,
		            board->sheets[i].profile);
		status = print_sheet(&board->sheets[i], sort);
	}
	return status;
}

/* A script is better served by a failure than by waiting for the daemon's return. */
static int await_interval(struct feed *feed, struct pmud_error *error)
{
	const uint64_t patience_ns = feed->interval_ns + VARLINK_TIMEOUT_MS * NS_PER_MS;

	for (;;) {
		const int event = feed_next(feed, error);
		struct pollfd readable = { .fd = feed->link.fd, .events = POLLIN };

		if (event < 0 || event == FEED_INTERVAL)
			return event;
		if (feed->link.fd < 0 ||
		    clock_now_ns(CLOCK_MONOTONIC) > feed->heard_ns + patience_ns)
			return error_set(error, -EIO, "%s", feed->trouble.message);
		poll(&readable, 1, 1000);
	}
}

int plain_run(struct feed *feed, const struct invocation *invocation, const char *cgroup)
{
	_cleanup_(board_deinit) struct board board = {};
	struct pmud_error error;
	int status = EXIT_SUCCESS;

	while (status == EXIT_SUCCESS && board.tick < MAX(invocation->count, 1) &&
	       fflush(stdout) == 0 && !ferror(stdout)) {
		if (await_interval(feed, &error) < 0)
			return output_failure("%s", error.message);
		if (board_take(&board, &feed->interval) < 0)
			return output_failure("out of memory");
		if (board.tick == 1 && invocation->sort &&
		    board_check_sort(&board, invocation->sort, &error) < 0)
			return output_misuse("%s", error.message);
		if (board.tick == 1 && board.n_sheets == 0)
			readings_explain_none(invocation, cgroup);
		status = print_board(&board, invocation->sort);
	}
	return status;
}
