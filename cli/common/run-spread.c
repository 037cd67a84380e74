#include "cli/common/run-spread.h"

#include "cli/common/cgroup-label.h"
#include "cli/common/output.h"
#include "cli/common/table.h"
#include "lib/base/array.h"
#include "lib/base/json-writer.h"

#include <inttypes.h>

struct spread_row {
	struct hash_key key;
	/* The cgroup's path or the device, and what that is shown as. */
	const char *owner;
	const char *label;
	int64_t cpu;
	const char *name;
	const char *unit;
	bool is_metric;
	/* Of the runs that have a value. */
	struct value_spread values;
	/* The worst of any run, with its reason or NULL. */
	enum pmud_state state;
	const char *reason;
};

void run_spread_init(struct run_spread *spread)
{
	*spread = (struct run_spread){ .rows = HASHMAP_OF(struct spread_row) };
}

void run_spread_deinit(struct run_spread *spread)
{
	hashmap_deinit(&spread->rows);
	string_pool_deinit(&spread->strings);
}

static void values_add(struct value_spread *values, double value)
{
	const double distance = value - values->mean;

	if (!isfinite(value))
		return;
	values->min = values->count > 0 ? MIN(values->min, value) : value;
	values->max = values->count > 0 ? MAX(values->max, value) : value;
	values->count++;
	values->mean += distance / (double)values->count;
	values->squares += distance * (value - values->mean);
}

/* The standard deviation of one run. NAN with fewer than two. */
static double deviation_of(const struct value_spread *values)
{
	return values->count > 1 ? sqrt(values->squares / (double)(values->count - 1))
	                         : (double)NAN;
}

static const char *intern(struct run_spread *spread, const char *text)
{
	return string_pool_intern(&spread->strings, text ?: "", strlen(text ?: ""));
}

static struct spread_row *ensure_row(struct run_spread *spread,
                                     const struct decoded_reading *decoded, const char *name,
                                     const char *unit, bool is_metric)
{
	const struct pmud_reading *reading = &decoded->public;
	_cleanup_free_ char *label = cgroup_label_of_reading(decoded);
	_cleanup_free_ char *key = text_format("%d %s", is_metric, name);
	const char *owner = intern(spread, reading->cgroup ?: reading->device);
	_cleanup_free_ char *place = text_format("%" PRId64 " %s", reading->cpu, owner ?: "");
	const char *keys[] = { key ? intern(spread, key) : NULL,
		               place ? intern(spread, place) : NULL };
	struct spread_row *row =
		keys[0] && keys[1]
			? hashmap_ensure(&spread->rows, (uintptr_t)keys[0], (uintptr_t)keys[1])
			: NULL;

	if (!row)
		return NULL;
	row->owner = owner;
	row->label = label ? intern(spread, label) : owner;
	row->cpu = reading->cpu;
	row->name = intern(spread, name);
	row->unit = intern(spread, unit);
	row->is_metric = is_metric;
	return row->owner && row->label && row->name && row->unit ? row : NULL;
}

static int add_reading(struct run_spread *spread, const struct decoded_reading *reading)
{
	for (size_t i = 0; i < reading->n_counters; i++) {
		const struct pmud_counter *counter = &reading->counters[i];
		struct spread_row *row =
			ensure_row(spread, reading, counter->event, counter->unit, false);

		if (!row)
			return -ENOMEM;
		if (counter->value != PMUD_UNKNOWN)
			values_add(&row->values, (double)counter->value * counter->scale);
		if (counter->state > row->state) {
			row->state = counter->state;
			row->reason = counter->reason ? intern(spread, counter->reason) : NULL;
		}
	}
	for (size_t i = 0; i < reading->n_metrics; i++) {
		const struct pmud_metric *metric = &reading->metrics[i];
		struct spread_row *row =
			ensure_row(spread, reading, metric->name, metric->unit, true);

		if (!row)
			return -ENOMEM;
		values_add(&row->values, metric->value * metric->scale);
	}
	return 0;
}

int run_spread_add(struct run_spread *spread, const struct pmud_snapshot *totals,
                   uint64_t elapsed_ns)
{
	values_add(&spread->elapsed_ns, (double)elapsed_ns);
	for (size_t i = 0; i < totals->n_readings; i++)
		if (add_reading(spread, &totals->readings[i]) < 0)
			return -ENOMEM;
	return 0;
}

static struct number_text format_quantity(const struct spread_row *row, double quantity)
{
	struct number_text out = { "-" };

	if (row->values.count > 0 && text_equal(row->unit, "ns"))
		return number_duration(quantity);
	if (row->values.count > 0)
		snprintf(out.text, sizeof(out.text), "%.24s%s%.32s", number_short(quantity).text,
		         *row->unit != '\0' ? " " : "", row->unit);
	return out;
}

static struct number_text format_deviation(const struct value_spread *values)
{
	const double deviation = deviation_of(values);
	struct number_text out = {};

	if (isfinite(deviation) && (values->mean != 0 || deviation == 0))
		snprintf(out.text, sizeof(out.text), "+-%.2f%%",
		         deviation > 0 ? 100 * deviation / fabs(values->mean) : 0);
	return out;
}

static void add_row(struct table *table, const struct run_spread *spread,
                    const struct spread_row *row)
{
	const char *state = row->is_metric ? "metric" : pmud_state_name(row->state);
	char text[96];

	table_add(table, "%s",
	          row->cpu == PMUD_UNKNOWN ? "" : number_exact((uint64_t)row->cpu).text);
	table_add(table, "%s", row->name);
	table_add(table, "%s", format_quantity(row, row->values.mean).text);
	table_add(table, "%s", format_deviation(&row->values).text);
	table_add(table, "%s", format_quantity(row, row->values.min).text);
	table_add(table, "%s", format_quantity(row, row->values.max).text);
	if (row->values.count > 0 && row->values.count < spread->elapsed_ns.count) {
		snprintf(text, sizeof(text), "%s, known in %.32s", state,
		         number_of(row->values.count, "run").text);
		state = text;
	}
	table_add_with_note(table, state, row->reason);
}

int run_spread_print(const struct run_spread *spread, bool with_names)
{
	_cleanup_(table_deinit) struct table table = { .alignment = "wrlrrrrl" };
	const struct value_spread *elapsed = &spread->elapsed_ns;

	table_add_cells(&table, "CGROUP\tCPU\tEVENT\tMEAN\tSPREAD\tMIN\tMAX\tSTATE");
	for (size_t i = 0; i < spread->rows.count; i++) {
		const struct spread_row *row = hashmap_at(&spread->rows, i);

		table_add_name(&table, with_names ? row->label : "", false);
		add_row(&table, spread, row);
	}

	const int status = table_print(&table, true);

	if (table.notes.count > 0)
		putchar('\n');
	table_print_notes(&table);
	printf("\n%s%s%s elapsed, the mean of %s\n", number_duration(elapsed->mean).text,
	       elapsed->count > 1 ? " " : "", format_deviation(elapsed).text,
	       number_of(elapsed->count, "run").text);
	return status;
}

static void write_values(struct buffer *out, const struct value_spread *values)
{
	json_write_count(out, "runs", values->count);
	json_write_float(out, "mean", values->count > 0 ? values->mean : (double)NAN);
	json_write_float(out, "deviation", deviation_of(values));
	json_write_float(out, "min", values->count > 0 ? values->min : (double)NAN);
	json_write_float(out, "max", values->count > 0 ? values->max : (double)NAN);
}

int run_spread_print_json(const struct run_spread *spread, const json_t *runs)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	_cleanup_free_ char *runs_text = json_dumps(runs, JSON_COMPACT);

	if (!runs_text)
		return output_failure("out of memory");
	json_begin_object(&out, NULL);
	json_write_raw(&out, "runs", runs_text);
	json_begin_array(&out, "spread");
	for (size_t i = 0; i < spread->rows.count; i++) {
		const struct spread_row *row = hashmap_at(&spread->rows, i);

		json_begin_object(&out, NULL);
		json_write_string(&out, *row->owner == '/' ? "cgroup" : "device", row->owner);
		if (row->cpu != PMUD_UNKNOWN)
			json_write_integer(&out, "cpu", row->cpu);
		json_write_string(&out, row->is_metric ? "metric" : "event", row->name);
		if (*row->unit != '\0')
			json_write_string(&out, "unit", row->unit);
		if (!row->is_metric)
			json_write_string(&out, "state", pmud_state_name(row->state));
		write_values(&out, &row->values);
		json_end_object(&out);
	}
	json_end_array(&out);
	json_begin_object(&out, "elapsedNs");
	write_values(&out, &spread->elapsed_ns);
	json_end_object(&out);
	json_end_object(&out);
	return output_json_text(&out);
}
