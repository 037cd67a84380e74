#include "cli/serve/counter-metrics.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

/* One counter of one reading. A number may be PMUD_UNKNOWN. */
struct counter_row {
	/* These three are labels. unit is empty for a plain count. */
	struct label_span event;
	struct label_span unit;
	struct label_span cpu;
	bool is_per_cpu;
	/* NULL for a state that this version does not know. */
	const char *state;
	double scale;
	int64_t value;
	int64_t enabled_ns;
	int64_t running_ns;
	int64_t missed_ns;
};

enum counter_family_scope {
	FOR_CGROUPS,
	FOR_DEVICES,
	FOR_BOTH,
};

/* Writes the row's series of one family, if it has one. It may use name->parts[2] for a label. */
typedef void (*counter_write_fn)(struct exposition *out, struct series_name *name,
                                 const struct counter_row *row);

struct counter_family {
	struct metric_family family;
	enum counter_family_scope scope;
	counter_write_fn write;
};

void counter_metrics_deinit(struct counter_metrics *metrics)
{
	reading_decoder_deinit(&metrics->decoder);
	label_sets_deinit(&metrics->sets);
	free(metrics->rows);
}

/* The label is empty if value is NULL. */
static struct label_span add_label(struct label_sets *sets, const char *name, const char *value)
{
	const size_t start = sets->pool.length;

	if (value)
		exposition_put_label(&sets->pool, name, value);
	return label_sets_since(sets, start);
}

/* For a sum over CPUs, cAdvisor has a label with an empty value. */
static struct label_span add_cpu_label(struct label_sets *sets, int64_t cpu)
{
	const size_t start = sets->pool.length;

	if (cpu == PMUD_UNKNOWN)
		return add_label(sets, "cpu", "");
	exposition_put_label_number(&sets->pool, "cpu", (uint64_t)cpu);
	return label_sets_since(sets, start);
}

static int add_reading(void *userdata, const struct decoded_reading *decoded)
{
	struct counter_metrics *metrics = userdata;
	struct label_sets *sets = &metrics->sets;
	const struct pmud_reading *reading = &decoded->public;
	const char *path = reading->device ? reading->device : reading->cgroup;
	const struct label_span cpu = add_cpu_label(sets, reading->cpu);
	struct label_set set = {
		.cgroup_id = (uint64_t)MAX(reading->cgroup_id, 0),
		.is_device = reading->device != NULL,
		.gone = reading->gone,
		.first = metrics->n_rows,
		.count = decoded->n_counters,
	};

	set.profile = label_sets_copy(sets, reading->profile, strlen(reading->profile));
	set.path = label_sets_copy(sets, path, strlen(path));
	for (size_t i = 0; i < decoded->n_counters; i++) {
		const struct pmud_counter *counter = &decoded->counters[i];
		struct counter_row *row = ARRAY_APPEND(metrics->rows, metrics->n_rows);

		if (!row)
			return -ENOMEM;
		row->event = add_label(sets, "event", counter->event);
		row->unit = add_label(sets, "scaled_unit", counter->unit);
		row->cpu = cpu;
		row->is_per_cpu = reading->cpu != PMUD_UNKNOWN;
		if (counter->reason != reading_decoder_unknown_state)
			row->state = pmud_state_name(counter->state);
		row->scale = counter->scale;
		row->value = counter->value;
		row->enabled_ns = counter->enabled_ns;
		row->running_ns = counter->running_ns;
		row->missed_ns = counter->missed_ns;
	}
	return label_sets_add(sets, &set);
}

void counter_metrics_decode(void *userdata, struct json_reader *reader)
{
	struct counter_metrics *metrics = userdata;

	metrics->decoder.on_reading = add_reading;
	metrics->decoder.userdata = metrics;
	metrics->decoder.skips_metrics = true;
	reading_decoder_read(&metrics->decoder, reader);
}

static void write_value(struct exposition *out, struct series_name *name,
                        const struct counter_row *row)
{
	if (row->value != PMUD_UNKNOWN)
		exposition_count(out, name, (uint64_t)row->value);
}

static void write_state(struct exposition *out, struct series_name *name,
                        const struct counter_row *row)
{
	char label[32];

	if (!row->state)
		return;

	const char *end = stpcpy(stpcpy(stpcpy(label, ",state=\""), row->state), "\"");

	name->parts[2] = (struct label_text){ label, (size_t)(end - label) };
	exposition_count(out, name, 1);
	name->parts[2] = (struct label_text){};
}

static void write_running_ratio(struct exposition *out, struct series_name *name,
                                const struct counter_row *row)
{
	if (row->running_ns != PMUD_UNKNOWN && row->enabled_ns > 0)
		exposition_ratio(out, name, (uint64_t)row->running_ns, (uint64_t)row->enabled_ns);
}

/*
 * Only a multiplexed counter has its enabled and running times exported. For other counters those
 * times would add two thirds to the number of series, and no information.
 */
static bool is_multiplexed(const struct counter_row *row)
{
	return row->running_ns != PMUD_UNKNOWN && row->running_ns < row->enabled_ns;
}

static void write_enabled(struct exposition *out, struct series_name *name,
                          const struct counter_row *row)
{
	if (is_multiplexed(row))
		exposition_seconds(out, name, (uint64_t)row->enabled_ns);
}

static void write_running(struct exposition *out, struct series_name *name,
                          const struct counter_row *row)
{
	if (is_multiplexed(row))
		exposition_seconds(out, name, (uint64_t)row->running_ns);
}

static void write_missed(struct exposition *out, struct series_name *name,
                         const struct counter_row *row)
{
	if (row->missed_ns > 0)
		exposition_seconds(out, name, (uint64_t)row->missed_ns);
}

static const struct counter_family families[] = {
	{ { "pmud_events_total", "counter",
	    "Events in a cgroup and its descendants, summed over CPUs." },
	  FOR_CGROUPS,
	  write_value },
	{ { "pmud_device_events_total", "counter", "Events on a device." },
	  FOR_DEVICES,
	  write_value },
	{ { "pmud_event_state", "gauge", "1 for the state that a total is in." },
	  FOR_BOTH,
	  write_state },
	{ { "pmud_event_running_ratio", "gauge",
	    "The share of its enabled time for which an event has had a counter." },
	  FOR_BOTH,
	  write_running_ratio },
	{ { "pmud_event_enabled_seconds_total", "counter",
	    "Time for which an event was enabled, if it has ever been multiplexed." },
	  FOR_BOTH,
	  write_enabled },
	{ { "pmud_event_running_seconds_total", "counter",
	    "Time for which an event had a counter, if it has ever been multiplexed." },
	  FOR_BOTH,
	  write_running },
	{ { "pmud_event_missed_seconds_total", "counter", "Time that a total lacks, if any." },
	  FOR_BOTH,
	  write_missed },
};

static const struct metric_family scale_family = {
	"pmud_event_scale", "gauge", "A total times this is the quantity in scaled_unit."
};

static const struct counter_family cadvisor_families[] = {
	{ { "container_perf_events_total", "counter",
	    "Events in a cgroup, under cAdvisor's name." },
	  FOR_CGROUPS,
	  write_value },
	{ { "container_perf_events_scaling_ratio", "gauge",
	    "The share of its enabled time for which an event has had a counter." },
	  FOR_CGROUPS,
	  write_running_ratio },
};

static bool is_in_scope(const struct counter_family *family, const struct label_set *set)
{
	return family->scope == FOR_BOTH || set->is_device == (family->scope == FOR_DEVICES);
}

static void write_family(struct exposition *out, const struct counter_metrics *metrics,
                         const struct counter_family *family)
{
	const struct label_sets *sets = &metrics->sets;
	struct series_name name = {};

	exposition_begin_family(out, &family->family);
	for (size_t i = 0; i < sets->count; i++) {
		const struct label_set *set = &sets->items[i];

		if (!is_in_scope(family, set))
			continue;
		name.parts[0] = label_sets_text(sets, set->labels);
		for (size_t j = set->first; j < set->first + set->count; j++) {
			name.parts[1] = label_sets_text(sets, metrics->rows[j].event);
			family->write(out, &name, &metrics->rows[j]);
		}
	}
}

static void write_scales_of(struct exposition *out, const struct counter_metrics *metrics,
                            const struct label_set *set, struct label_text labels)
{
	struct series_name name = { .parts = { labels } };

	for (size_t i = set->first; i < set->first + set->count; i++) {
		const struct counter_row *row = &metrics->rows[i];

		name.parts[1] = label_sets_text(&metrics->sets, row->event);
		name.parts[2] = label_sets_text(&metrics->sets, row->unit);
		if (row->scale != 1 || row->unit.length > 0)
			exposition_float(out, &name, row->scale);
	}
}

/*
 * Each device has its own scales. All cgroups of a profile have the same scales, so they share a
 * series.
 */
static void write_scales(struct exposition *out, const struct counter_metrics *metrics)
{
	const struct label_sets *sets = &metrics->sets;
	_cleanup_(text_list_deinit) struct text_list written = {};
	_cleanup_(buffer_deinit) struct buffer label = {};

	exposition_begin_family(out, &scale_family);
	for (size_t i = 0; i < sets->count; i++) {
		const struct label_set *set = &sets->items[i];
		const char *profile = label_sets_string(sets, set->profile);

		if (set->is_device) {
			write_scales_of(out, metrics, set, label_sets_text(sets, set->labels));
		} else if (!set->gone && !text_list_contains(&written, profile)) {
			buffer_clear(&label);
			exposition_put_label(&label, "profile", profile);
			write_scales_of(out, metrics, set, exposition_labels(out, &label));
			if (text_list_add(&written, "%s", profile) < 0)
				out->body.failed = true;
		}
	}
}

void counter_metrics_write(struct exposition *out, const struct counter_metrics *metrics)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		write_family(out, metrics, &families[i]);
	write_scales(out, metrics);
}

/* Every CPU has the same events, so only the first CPU's rows are searched. */
static bool has_event(const struct counter_metrics *metrics, const struct label_set *set,
                      struct label_span event)
{
	const struct counter_row *rows = &metrics->rows[set->first];

	for (size_t i = 0; i < set->count && rows[i].cpu.start == rows[0].cpu.start; i++)
		if (label_sets_equal(&metrics->sets, rows[i].event, event))
			return true;
	return false;
}

/*
 * cAdvisor has no label for the profile. So if several profiles count an event in one cgroup, only
 * the profile whose name sorts first is exported.
 */
static bool is_in_earlier_profile(const struct counter_metrics *metrics,
                                  const struct label_set *set, struct label_span event)
{
	for (const struct label_set *other = set->prefix;
	     other && other->path.length == set->path.length; other = other->prefix)
		if (has_event(metrics, other, event))
			return true;
	return false;
}

static void write_cadvisor_cgroup(struct exposition *out, const struct counter_metrics *metrics,
                                  const struct label_set *set, counter_write_fn write, bool per_cpu)
{
	_cleanup_(buffer_deinit) struct buffer id = {};
	struct series_name name = {};

	exposition_put_label(&id, "id", label_sets_string(&metrics->sets, set->path));
	name.parts[0] = exposition_labels(out, &id);
	for (size_t i = set->first; i < set->first + set->count; i++) {
		const struct counter_row *row = &metrics->rows[i];

		/*
		 * A removed cgroup that never ran has only a sum over CPUs, even in a reply with
		 * per-CPU readings.
		 */
		if (row->is_per_cpu != per_cpu || is_in_earlier_profile(metrics, set, row->event))
			continue;
		name.parts[1] = label_sets_text(&metrics->sets, row->cpu);
		name.parts[2] = label_sets_text(&metrics->sets, row->event);
		write(out, &name, row);
	}
}

void counter_metrics_write_cadvisor(struct exposition *out, const struct counter_metrics *metrics,
                                    bool per_cpu)
{
	for (size_t i = 0; i < ARRAY_SIZE(cadvisor_families); i++) {
		const struct counter_family *family = &cadvisor_families[i];

		exposition_begin_family(out, &family->family);
		for (size_t j = 0; j < metrics->sets.count; j++)
			if (is_in_scope(family, &metrics->sets.items[j]))
				write_cadvisor_cgroup(out, metrics, &metrics->sets.items[j],
				                      family->write, per_cpu);
	}
}
