#include "cli/serve/counter-metrics.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/decimal.h"
#include "lib/base/text.h"
#include "lib/client/counter-state.h"

/* Bits. */
enum subject_kinds {
	CGROUPS = 1 << 0,
	DEVICES = 1 << 1,
};

/* Writes the counter's series of one family, if it has one. The name's last part is free. */
typedef void (*counter_writer)(struct exposition *out, struct series_name *name,
                               const struct counter *counter);

struct column {
	struct metric_family family;
	uint32_t kinds;
	counter_writer write;
};

static void write_value(struct exposition *out, struct series_name *name,
                        const struct counter *counter)
{
	if (counter->value != COUNTER_UNKNOWN)
		exposition_count(out, name, counter->value);
}

static void write_state(struct exposition *out, struct series_name *name,
                        const struct counter *counter)
{
	const char *state = pmud_state_name(counter->state);
	char label[32];

	if (!state)
		return;
	name->parts[2].data = label;
	name->parts[2].length =
		(size_t)(stpcpy(stpcpy(stpcpy(label, ",state=\""), state), "\"") - label);
	exposition_count(out, name, 1);
	name->parts[2] = (struct labels){};
}

static bool has_times(const struct counter *counter)
{
	return counter->enabled_ns != COUNTER_UNKNOWN && counter->running_ns != COUNTER_UNKNOWN;
}

static void write_share(struct exposition *out, struct series_name *name,
                        const struct counter *counter)
{
	if (has_times(counter) && counter->enabled_ns > 0)
		exposition_share(out, name, counter->running_ns, counter->enabled_ns);
}

/* For the others these times would add two thirds to the series, and say nothing. */
static bool has_waited(const struct counter *counter)
{
	return has_times(counter) && counter->running_ns < counter->enabled_ns;
}

static void write_enabled(struct exposition *out, struct series_name *name,
                          const struct counter *counter)
{
	if (has_waited(counter))
		exposition_seconds(out, name, counter->enabled_ns);
}

static void write_running(struct exposition *out, struct series_name *name,
                          const struct counter *counter)
{
	if (has_waited(counter))
		exposition_seconds(out, name, counter->running_ns);
}

static void write_missed(struct exposition *out, struct series_name *name,
                         const struct counter *counter)
{
	if (counter->missed_ns != COUNTER_UNKNOWN && counter->missed_ns > 0)
		exposition_seconds(out, name, counter->missed_ns);
}

static const struct column columns[] = {
	{ { "pmud_events_total", "counter",
	    "Events in a cgroup and its descendants, summed over CPUs." },
	  CGROUPS,
	  write_value },
	{ { "pmud_device_events_total", "counter", "Events on a device." }, DEVICES, write_value },
	{ { "pmud_event_state", "gauge", "1 for the state that a total is in." },
	  CGROUPS | DEVICES,
	  write_state },
	{ { "pmud_event_running_ratio", "gauge",
	    "The share of its enabled time for which an event has had a counter." },
	  CGROUPS | DEVICES,
	  write_share },
	{ { "pmud_event_enabled_seconds_total", "counter",
	    "Time for which an event wanted a counter, if it has ever had to wait for one." },
	  CGROUPS | DEVICES,
	  write_enabled },
	{ { "pmud_event_running_seconds_total", "counter",
	    "Time for which an event had a counter, if it has ever had to wait for one." },
	  CGROUPS | DEVICES,
	  write_running },
	{ { "pmud_event_missed_seconds_total", "counter", "Time that a total lacks, if any." },
	  CGROUPS | DEVICES,
	  write_missed },
};

static const struct metric_family scale_family = {
	"pmud_event_scale", "gauge", "A total times this is the quantity in scaled_unit."
};

static const struct column cadvisor_columns[] = {
	{ { "container_perf_events_total", "counter",
	    "Events in a cgroup, under cAdvisor's name." },
	  CGROUPS,
	  write_value },
	{ { "container_perf_events_scaling_ratio", "gauge",
	    "The share of its enabled time for which an event has had a counter." },
	  CGROUPS,
	  write_share },
};

static void write_column(struct exposition *out, const struct counters *counters,
                         const struct column *column)
{
	const struct label_sets *sets = &counters->sets;
	struct series_name name = {};

	exposition_begin(out, &column->family);
	for (size_t i = 0; i < sets->count; i++) {
		const struct label_set *set = &sets->items[i];

		if (!(column->kinds & (set->is_device ? DEVICES : CGROUPS)))
			continue;
		name.parts[0] = label_sets_labels(sets, set->labels);
		for (size_t j = set->first; j < set->first + set->count; j++) {
			name.parts[1] = label_sets_labels(sets, counters->items[j].event);
			column->write(out, &name, &counters->items[j]);
		}
	}
}

static void write_scales_of(struct exposition *out, const struct counters *counters,
                            const struct label_set *set, struct labels owner)
{
	const struct label_sets *sets = &counters->sets;

	for (size_t i = set->first; i < set->first + set->count; i++) {
		const struct counter *counter = &counters->items[i];
		const struct series_name name = {
			.parts = { owner, label_sets_labels(sets, counter->event),
			           label_sets_labels(sets, counter->unit) }
		};
		double scale = 0;

		if (counter->scale.length > 0 &&
		    text_to_double(label_sets_text(sets, counter->scale), NULL, &scale) == 0)
			exposition_float(out, &name, scale);
	}
}

/* For each device, and once for all the cgroups of a profile. */
static void write_scales(struct exposition *out, const struct counters *counters)
{
	const struct label_sets *sets = &counters->sets;
	_cleanup_(text_list_deinit) struct text_list done = {};
	_cleanup_(buffer_deinit) struct buffer label = {};

	exposition_begin(out, &scale_family);
	for (size_t i = 0; i < sets->count; i++) {
		const struct label_set *set = &sets->items[i];
		const char *profile = label_sets_text(sets, set->profile);

		if (set->is_device) {
			write_scales_of(out, counters, set, label_sets_labels(sets, set->labels));
		} else if (!set->gone && !text_list_contains(&done, profile)) {
			buffer_clear(&label);
			label_write_string(&label, "profile", profile);
			out->body.failed |= label.failed || text_list_add(&done, "%s", profile) < 0;
			write_scales_of(out, counters, set, labels_in(&label));
		}
	}
}

void counter_metrics_write(struct exposition *out, const struct counters *counters)
{
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		write_column(out, counters, &columns[i]);
	write_scales(out, counters);
}

/* cAdvisor has no label for the profile, so of two that count an event, the first by name has it.
 */
static bool is_taken(const struct counters *counters, const struct label_set *set,
                     struct label_span event)
{
	for (const struct label_set *other = set->outer;
	     other && other->path.length == set->path.length; other = other->outer)
		for (size_t i = other->first;
		     i < other->first + other->count &&
		     counters->items[i].cpu == counters->items[other->first].cpu;
		     i++)
			if (label_sets_equal(&counters->sets, counters->items[i].event, event))
				return true;
	return false;
}

static void write_cadvisor_subject(struct exposition *out, const struct counters *counters,
                                   const struct label_set *set, counter_writer write, bool per_cpu)
{
	const struct label_sets *sets = &counters->sets;
	_cleanup_(buffer_deinit) struct buffer id = {};
	char cpu[sizeof(",cpu=\"\"") + DECIMAL_DIGITS_MAX];
	struct decimal number;

	label_write_string(&id, "id", label_sets_text(sets, set->path));
	out->body.failed |= id.failed;
	for (size_t i = set->first; i < set->first + set->count; i++) {
		const struct counter *counter = &counters->items[i];
		char *end = stpcpy(cpu, ",cpu=\"");

		/* A removed cgroup that never ran has only a sum. */
		if (per_cpu == (counter->cpu == COUNTER_ALL_CPUS) ||
		    is_taken(counters, set, counter->event))
			continue;
		if (per_cpu) {
			decimal_init(&number, counter->cpu);
			end = decimal_put(end, &number);
		}
		*end++ = '"';

		struct series_name name = { .parts = { labels_in(&id),
			                               { cpu, (size_t)(end - cpu) },
			                               label_sets_labels(sets, counter->event) } };

		write(out, &name, counter);
	}
}

void counter_metrics_write_cadvisor(struct exposition *out, const struct counters *counters,
                                    bool per_cpu)
{
	const struct label_sets *sets = &counters->sets;

	for (size_t i = 0; i < ARRAY_SIZE(cadvisor_columns); i++) {
		exposition_begin(out, &cadvisor_columns[i].family);
		for (size_t j = 0; j < sets->count; j++)
			if (!sets->items[j].is_device)
				write_cadvisor_subject(out, counters, &sets->items[j],
				                       cadvisor_columns[i].write, per_cpu);
	}
}
