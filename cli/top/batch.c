#include "cli/top/batch.h"

#include "cli/common/empty-result.h"
#include "cli/common/output.h"
#include "cli/common/reason.h"
#include "cli/common/table.h"
#include "cli/top/model.h"
#include "cli/top/rate-format.h"
#include "cli/top/row-list.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"

#include <poll.h>

static int add_reason(struct reason_list *reasons, const struct rate_cell *cell)
{
	_cleanup_free_ char *reason =
		text_format("%s: %s", pmud_state_name(cell->state), cell->reason);

	return reason ? reason_list_add(reasons, cell->column->name, reason, NULL) : -ENOMEM;
}

/* Each line starts with the names of its columns. said has those that were printed before. */
static int print_reasons(const struct reason_list *reasons, struct text_list *said)
{
	for (size_t i = 0; i < reasons->reasons.count; i++) {
		_cleanup_free_ char *line = reason_list_format(reasons, i);

		if (line && text_list_contains(said, reason_shorten(line)))
			continue;
		if (!line || text_list_add(said, "%s", reason_shorten(line)) < 0)
			return output_failure("out of memory");
		output_line(stdout, "%s", line);
	}
	return EXIT_SUCCESS;
}

/* The name comes last, since it may be long, and may hold spaces. */
static void add_row(struct table *out, struct reason_list *reasons, const struct rate_table *table,
                    const struct rate_row *row)
{
	for (size_t i = 0; i < table->n_columns; i++) {
		const struct rate_cell *cell = rate_row_cell(row, table->columns[i]);

		table_add(out, "%s", cell ? rate_format_value(cell, row->tick).text : "-");
		if (cell && cell->reason && add_reason(reasons, cell) < 0)
			out->failed = true;
	}
	table_add_name(out, row->label ?: row->name, row->gone);
}

static int print_table(const struct rate_table *table, const char *sort, struct text_list *said)
{
	_cleanup_free_ char *alignment = calloc(table->n_columns + 2, 1);
	_cleanup_(table_deinit) struct table out = { .alignment = alignment };
	_cleanup_(reason_list_deinit) struct reason_list reasons = {};
	_cleanup_(row_list_deinit) struct row_list rows = {};
	const struct row_list_options options = { .column = rate_table_sort_column(table, sort) };

	if (!alignment || row_list_build(&rows, table, &options) < 0)
		return output_failure("out of memory");
	memset(alignment, 'r', table->n_columns);
	alignment[table->n_columns] = 'l';

	for (size_t i = 0; i < table->n_columns; i++)
		table_add(&out, "%s", table->columns[i]->heading);
	table_add(&out, "%s", table->of_devices ? "DEVICE" : "CGROUP");
	for (size_t i = 0; i < rows.count; i++)
		add_row(&out, &reasons, table, rows.entries[i].row);

	const int status = table_print(&out, true);

	return status == EXIT_SUCCESS ? print_reasons(&reasons, said) : status;
}

static int print_model(const struct model *model, const struct invocation *invocation,
                       struct text_list *said)
{
	const bool is_past = invocation->at_ns > 0 || invocation->input;
	int status = EXIT_SUCCESS;

	for (size_t i = 0; status == EXIT_SUCCESS && i < model->n_tables; i++) {
		if (i > 0 || model->tick > 1)
			putchar('\n');
		output_line(
			stdout, "%s  rates over %s  profile %s", model_time(model, is_past).text,
			number_duration((double)model->elapsed_ns).text, model->tables[i].profile);
		status = print_table(&model->tables[i], invocation->sort, said);
	}
	return status;
}

/* Unlike the live screen, this fails if the daemon goes away: a script should not hang. */
static int await_interval(struct watch_stream *stream, struct pmud_error *error)
{
	const uint64_t timeout_ns = stream->interval_ns + VARLINK_TIMEOUT_MS * NS_PER_MS;

	for (;;) {
		const int event = watch_stream_next(stream, error);
		struct pollfd readable = { .fd = stream->connection.fd, .events = POLLIN };

		if (event < 0 || event == WATCH_STREAM_INTERVAL)
			return event;
		if (stream->connection.fd < 0 ||
		    clock_now_ns(CLOCK_MONOTONIC) > stream->last_heard_ns + timeout_ns)
			return error_set(error, -EIO, "%s", stream->outage.message);
		poll(&readable, 1, 1000);
	}
}

int batch_run(struct watch_stream *stream, const struct invocation *invocation, const char *cgroup)
{
	_cleanup_(model_deinit) struct model model = {};
	_cleanup_(text_list_deinit) struct text_list said = {};
	struct pmud_error error;
	int status = EXIT_SUCCESS;

	while (status == EXIT_SUCCESS && model.tick < MAX(invocation->count, 1) &&
	       fflush(stdout) == 0 && !ferror(stdout)) {
		if (await_interval(stream, &error) < 0)
			return output_failure("%s", error.message);
		if (model_update(&model, stream->snapshot) < 0)
			return output_failure("out of memory");
		if (model.tick == 1 && invocation->sort &&
		    model_check_sort(&model, invocation->sort, &error) < 0)
			return output_misuse("%s", error.message);
		if (model.tick == 1 && model.n_tables == 0)
			empty_result_explain(invocation, cgroup);
		status = print_model(&model, invocation, &said);
	}
	return status;
}

static int update_model(void *model, const struct pmud_snapshot *interval)
{
	return model_update(model, interval);
}

static int print_json(void *userdata, const struct pmud_snapshot *interval)
{
	return output_snapshot_json(interval) == EXIT_SUCCESS ? 0 : -ENOMEM;
}

int batch_play(struct playback *playback, const struct invocation *invocation)
{
	_cleanup_(model_deinit) struct model model = {};
	_cleanup_(text_list_deinit) struct text_list said = {};
	struct pmud_error error;
	int status = EXIT_SUCCESS;

	for (uint64_t i = 0;
	     status == EXIT_SUCCESS && i < MAX(invocation->count, 1) && !ferror(stdout); i++) {
		int r = i > 0 ? playback_move(playback, 1, 0, &error) : 0;

		if (r == -ERANGE)
			break;
		if (r == 0)
			r = playback_read(playback, invocation->json ? print_json : update_model,
			                  &model, &error);
		if (r < 0)
			return output_failure("%s", error.message);
		if (i == 0 && invocation->sort &&
		    model_check_sort(&model, invocation->sort, &error) < 0)
			return output_misuse("%s", error.message);
		status = print_model(&model, invocation, &said);
	}
	return status;
}
