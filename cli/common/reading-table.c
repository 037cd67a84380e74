#include "cli/common/reading-table.h"

#include "cli/common/cgroup-label.h"
#include "cli/common/number.h"
#include "cli/common/table.h"

#include <math.h>

enum {
	NOTES_MAX = 32
};

/* Every row repeats the name of its cgroup, so that grep and sort work on the table. */
static void add_origin(struct table *table, const struct decoded_reading *decoded, uint32_t columns)
{
	const struct pmud_reading *reading = &decoded->public;
	_cleanup_free_ char *label =
		columns & READING_TABLE_NAME ? cgroup_label_of_reading(decoded) : strdup("");

	table->failed |= !label;
	table_add_name(table, label ?: "", reading->gone);
	table_add(table, "%s", columns & READING_TABLE_PROFILE ? reading->profile : "");
	table_add(table, "%s",
	          reading->cpu == PMUD_UNKNOWN ? "" : number_exact((uint64_t)reading->cpu).text);
}

static void add_quantity(struct table *table, const char *unit, double quantity)
{
	if (isnan(quantity))
		table_add(table, "-");
	else if (unit && text_equal(unit, "ns"))
		table_add(table, "%s", number_duration(quantity).text);
	else
		table_add(table, "%s%s%s", number_short(quantity).text, unit ? " " : "",
		          unit ?: "");
}

static void add_counter(struct table *table, const struct pmud_snapshot *snapshot,
                        const struct pmud_counter *counter)
{
	const char *state = pmud_state_name(counter->state);

	table_add(table, "%s", counter->event);
	if (counter->value == PMUD_UNKNOWN)
		table_add(table, "-");
	else if (counter->unit || counter->scale != 1)
		add_quantity(table, counter->unit, (double)counter->value * counter->scale);
	else
		table_add(table, "%s", number_exact((uint64_t)counter->value).text);

	if (pmud_snapshot_elapsed_ns(snapshot) > 0)
		add_quantity(table, counter->unit, snapshot_rate(snapshot, counter));
	else
		table_add_cells(table, "");

	if (counter->state == PMUD_STATE_ESTIMATED && counter->running_ns < counter->enabled_ns)
		table_add(table, "%s (ran %.0f%%)", state,
		          100 * (double)counter->running_ns / (double)counter->enabled_ns);
	else
		table_add_with_note(table, state, counter->reason);
}

static void add_metric(struct table *table, const struct pmud_metric *metric)
{
	table_add(table, "%s", metric->name);
	add_quantity(table, metric->unit, metric->value * metric->scale);
	table_add_cells(table, "");
	if (metric->since_ns == PMUD_UNKNOWN)
		table_add(table, "metric");
	else
		table_add(table, "metric, since %s", number_time_of_day(metric->since_ns).text);
}

int reading_table_print_next(struct table *table, const struct pmud_snapshot *snapshot,
                             uint32_t columns)
{
	const char *first_heading = "CGROUP";

	table_clear(table);
	table->alignment = "wlrlrrl";
	table->notes_max = NOTES_MAX;
	for (size_t i = 0; i < snapshot->n_readings; i++)
		if (snapshot->readings[i].public.device)
			first_heading = "CGROUP OR DEVICE";
	table_add_cells(table, first_heading);
	table_add_cells(table, "PROFILE\tCPU\tEVENT\tVALUE\tPER SECOND\tSTATE");

	for (size_t i = 0; i < snapshot->n_readings; i++) {
		const struct decoded_reading *reading = &snapshot->readings[i];

		for (size_t j = 0; j < reading->n_counters; j++) {
			add_origin(table, reading, columns);
			add_counter(table, snapshot, &reading->counters[j]);
		}
		for (size_t j = 0; j < reading->n_metrics; j++) {
			add_origin(table, reading, columns);
			add_metric(table, &reading->metrics[j]);
		}
	}

	const int status = table_print(table, true);

	if (table_has_new_notes(table))
		putchar('\n');
	table_print_notes(table);
	return status;
}

int reading_table_print(const struct pmud_snapshot *snapshot, uint32_t columns)
{
	_cleanup_(table_deinit) struct table table = {};

	return reading_table_print_next(&table, snapshot, columns);
}
