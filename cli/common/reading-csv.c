#include "cli/common/reading-csv.h"

#include "cli/common/output.h"
#include "lib/base/escape.h"
#include "lib/base/timestamp.h"

#include <inttypes.h>

void reading_csv_print_heading(void)
{
	puts("time,seconds,cgroup,device,cpu,profile,name,value,unit,state,namespace,pod,"
	     "container");
}

/* Appends the cell, and the comma after it. text may be NULL. */
static void add_text(struct buffer *row, const char *text)
{
	_cleanup_(buffer_deinit) struct buffer cell = {};

	/* A spreadsheet would evaluate a cell that starts so. */
	if (text && *text != '\0' && strchr("=+-@", *text))
		buffer_printf(&cell, "%%%02X", (unsigned)*text++);
	escape_printable(&cell, text ?: "");

	const char *quote = strpbrk(buffer_text(&cell), ",\"") ? "\"" : "";

	buffer_puts(row, quote);
	for (const char *at = buffer_text(&cell); *at != '\0'; at++) {
		if (*at == '"')
			buffer_putc(row, '"');
		buffer_putc(row, *at);
	}
	buffer_printf(row, "%s,", quote);
	row->failed |= cell.failed;
}

static void add_number(struct buffer *row, double number)
{
	if (isfinite(number))
		buffer_printf(row, "%.15g", number);
	buffer_putc(row, ',');
}

static void add_origin(struct buffer *row, const struct pmud_snapshot *snapshot,
                       const struct pmud_reading *reading)
{
	const int64_t time_ns = pmud_snapshot_time_ns(snapshot);
	const int64_t elapsed_ns = pmud_snapshot_elapsed_ns(snapshot);

	add_text(row, time_ns > 0 ? timestamp_format_rfc3339((uint64_t)time_ns).text : NULL);
	add_number(row, elapsed_ns > 0 ? (double)elapsed_ns / 1e9 : (double)NAN);
	add_text(row, reading->cgroup);
	add_text(row, reading->device);
	add_number(row, reading->cpu != PMUD_UNKNOWN ? (double)reading->cpu : (double)NAN);
	add_text(row, reading->profile);
}

static void add_counter(struct buffer *row, const struct pmud_counter *counter)
{
	add_text(row, counter->event);
	if (counter->value == PMUD_UNKNOWN)
		add_number(row, NAN);
	else if (counter->scale == 1)
		buffer_printf(row, "%" PRId64 ",", counter->value);
	else
		add_number(row, (double)counter->value * counter->scale);
	add_text(row, counter->unit);
	add_text(row, pmud_state_name(counter->state));
}

static void add_metric(struct buffer *row, const struct pmud_metric *metric)
{
	add_text(row, metric->name);
	add_number(row, metric->value * metric->scale);
	add_text(row, metric->unit);
	add_text(row, "metric");
}

static void end_row(struct buffer *row, const struct container_names *names)
{
	for (size_t i = 0; i < NAME_IMAGE; i++)
		add_text(row, names->of[i]);
	if (!row->failed)
		row->data[row->length - 1] = '\n';
}

int reading_csv_print(const struct pmud_snapshot *snapshot, reading_csv_filter filter,
                      const void *context)
{
	_cleanup_(buffer_deinit) struct buffer origin = {};
	_cleanup_(buffer_deinit) struct buffer rows = {};

	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const struct decoded_reading *reading = &snapshot->readings[i];

		buffer_clear(&origin);
		buffer_clear(&rows);
		add_origin(&origin, snapshot, &reading->public);
		for (size_t j = 0; j < reading->n_counters; j++) {
			if (filter && !filter(context, reading->counters[j].event))
				continue;
			buffer_puts(&rows, buffer_text(&origin));
			add_counter(&rows, &reading->counters[j]);
			end_row(&rows, &reading->names);
		}
		for (size_t j = 0; j < reading->n_metrics; j++) {
			if (filter && !filter(context, reading->metrics[j].name))
				continue;
			buffer_puts(&rows, buffer_text(&origin));
			add_metric(&rows, &reading->metrics[j]);
			end_row(&rows, &reading->names);
		}
		if (origin.failed || rows.failed)
			return output_failure("out of memory");
		fputs(buffer_text(&rows), stdout);
	}
	return EXIT_SUCCESS;
}
