#include "readings.h"

#include "base/cleanup.h"
#include "config/pattern.h"
#include "number.h"
#include "output.h"
#include "table.h"

#include <math.h>

enum {
	NOTES_MAX = 32
};

struct printer {
	struct table table;
	/* Each reason once. Rows refer to them by number. */
	struct text_list notes;
	/* 0 for totals. */
	double seconds;
};

static void printer_deinit(struct printer *printer)
{
	table_deinit(&printer->table);
	text_list_deinit(&printer->notes);
}

/* Every row names its cgroup, so that grep and sort work on the table. */
static void add_place(struct printer *printer, const struct pmud_reading *reading)
{
	table_add(&printer->table, "%s%s", reading->cgroup ? reading->cgroup : reading->device,
	          reading->gone ? " (gone)" : "");
	table_add(&printer->table, "%s", reading->profile);
	table_add(&printer->table, "%s",
	          reading->cpu == PMUD_UNKNOWN ? "" : number_exact((uint64_t)reading->cpu).text);
}

static void add_quantity(struct printer *printer, const struct pmud_counter *counter,
                         double quantity)
{
	if (counter->unit && text_equal(counter->unit, "ns"))
		table_add(&printer->table, "%s", number_duration(quantity).text);
	else
		table_add(&printer->table, "%s%s%s", number_short(quantity).text,
		          counter->unit ? " " : "", counter->unit ? counter->unit : "");
}

static void add_state(struct printer *printer, const struct pmud_counter *counter)
{
	const char *state = pmud_state_name(counter->state);
	struct text_list *notes = &printer->notes;
	size_t note = 0;

	if (counter->state == PMUD_STATE_ESTIMATED && counter->enabled_ns > 0) {
		table_add(&printer->table, "%s (ran %.0f%%)", state,
		          100 * (double)counter->running_ns / (double)counter->enabled_ns);
		return;
	}
	while (counter->reason && note < notes->count &&
	       !text_equal(notes->items[note], counter->reason))
		note++;
	if (!counter->reason || note == NOTES_MAX) {
		table_add(&printer->table, "%s", state);
		return;
	}
	if (note == notes->count && text_list_add(notes, "%s", counter->reason) < 0)
		printer->table.failed = true;
	table_add(&printer->table, "%s [%zu]", state, note + 1);
}

static void add_counter(struct printer *printer, const struct pmud_counter *counter)
{
	const double quantity = (double)counter->value * counter->scale;

	table_add(&printer->table, "%s", counter->event);
	if (counter->value == PMUD_UNKNOWN)
		table_add(&printer->table, "-");
	else if (counter->unit || counter->scale != 1)
		add_quantity(printer, counter, quantity);
	else
		table_add(&printer->table, "%s", number_exact((uint64_t)counter->value).text);

	if (printer->seconds == 0)
		table_add(&printer->table, "%s", "");
	else if (counter->value == PMUD_UNKNOWN)
		table_add(&printer->table, "-");
	else
		add_quantity(printer, counter, quantity / printer->seconds);
	add_state(printer, counter);
}

static void add_reading(struct printer *printer, const struct pmud_reading *reading)
{
	for (size_t i = 0; pmud_reading_counter(reading, i); i++) {
		add_place(printer, reading);
		add_counter(printer, pmud_reading_counter(reading, i));
	}
	for (size_t i = 0; pmud_reading_metric(reading, i); i++) {
		const struct pmud_metric *metric = pmud_reading_metric(reading, i);

		add_place(printer, reading);
		table_add(&printer->table, "%s", metric->name);
		table_add(&printer->table, "%s",
		          isnan(metric->value) ? "-" : number_short(metric->value).text);
		table_add_cells(&printer->table, "\tmetric");
	}
}

int readings_print(const struct pmud_snapshot *snapshot)
{
	_cleanup_(printer_deinit) struct printer printer = { .table.alignment = "llrlrrl" };

	if (pmud_snapshot_elapsed_ns(snapshot) > 0)
		printer.seconds = (double)pmud_snapshot_elapsed_ns(snapshot) / 1e9;

	table_add_cells(&printer.table, "CGROUP\tPROFILE\tCPU\tEVENT\tVALUE\tPER SECOND\tSTATE");
	for (size_t i = 0; pmud_snapshot_reading(snapshot, i); i++)
		add_reading(&printer, pmud_snapshot_reading(snapshot, i));

	const int status = table_print(&printer.table, true);

	if (printer.notes.count > 0)
		putchar('\n');
	for (size_t i = 0; i < printer.notes.count; i++)
		output_line(stdout, "[%zu] %s", i + 1, printer.notes.items[i]);
	return status;
}

int readings_cgroup_argument(const struct invocation *invocation, const char **ret)
{
	_cleanup_(pattern_deinit) struct pattern pattern = {};
	const char *text = invocation->n_arguments > 0 ? invocation->arguments[0] : NULL;
	struct pmud_error error;

	if (text && pattern_init(&pattern, pattern_guess_kind(text), text, &error) < 0) {
		output_message("CGROUP: %s", error.message);
		return EXIT_USAGE;
	}
	*ret = text;
	return EXIT_SUCCESS;
}
