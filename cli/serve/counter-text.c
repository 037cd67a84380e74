#include "cli/serve/counter-text.h"

#include "cli/serve/cgroup-names.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/hash.h"

enum {
	/* A change in one label set has the kept text of this many written again. */
	SETS_PER_PART = 64
};

enum counter_family_scope {
	FOR_CGROUPS,
	FOR_DEVICES,
	FOR_BOTH,
	/* The family has no series for a counter without a detail. */
	FOR_DETAILS,
};

/* Writes the counter's series of one family, if it has one, with the common labels. */
typedef void (*counter_write_fn)(struct exposition *out, const struct layout_column *column,
                                 int64_t value, const struct counter_detail *detail);

struct counter_family {
	struct metric_family family;
	enum counter_family_scope scope;
	counter_write_fn write;
};

struct kept_family {
	struct counter_family counter;
	/*
	 * Gives different numbers for details of which the family would say different things, and 0
	 * if it would say the same without the detail.
	 */
	uint64_t (*summarize)(const struct counter_detail *detail);
};

static void write_value(struct exposition *out, const struct layout_column *column, int64_t value,
                        const struct counter_detail *detail)
{
	if (value != PMUD_UNKNOWN)
		exposition_common_count(out, column->tail, (uint64_t)value);
}

static void write_state(struct exposition *out, const struct layout_column *column, int64_t value,
                        const struct counter_detail *detail)
{
	if (detail->state != COUNTER_NO_STATE)
		exposition_common_count(out, column->state_tails[detail->state], 1);
}

static void write_running_ratio(struct exposition *out, const struct layout_column *column,
                                int64_t value, const struct counter_detail *detail)
{
	if (detail->running_ns != PMUD_UNKNOWN && detail->enabled_ns > 0)
		exposition_common_ratio(out, column->tail, (uint64_t)detail->running_ns,
		                        (uint64_t)detail->enabled_ns);
}

static uint64_t summarize_state(const struct counter_detail *detail)
{
	return (uint64_t)(detail->state - PMUD_STATE_COUNTED);
}

static uint64_t summarize_running_ratio(const struct counter_detail *detail)
{
	if (detail->enabled_ns > 0 && detail->running_ns == detail->enabled_ns)
		return 0;
	return hash_add(hash_add(0, (uint64_t)detail->enabled_ns), (uint64_t)detail->running_ns);
}

/*
 * Only a multiplexed counter has its enabled and running times exported. For other counters those
 * times would add two thirds to the number of series, and no information.
 */
static bool is_multiplexed(const struct counter_detail *detail)
{
	return detail->running_ns != PMUD_UNKNOWN && detail->running_ns < detail->enabled_ns;
}

static void write_enabled(struct exposition *out, const struct layout_column *column, int64_t value,
                          const struct counter_detail *detail)
{
	if (is_multiplexed(detail))
		exposition_common_seconds(out, column->tail, (uint64_t)detail->enabled_ns);
}

static void write_running(struct exposition *out, const struct layout_column *column, int64_t value,
                          const struct counter_detail *detail)
{
	if (is_multiplexed(detail))
		exposition_common_seconds(out, column->tail, (uint64_t)detail->running_ns);
}

static void write_missed(struct exposition *out, const struct layout_column *column, int64_t value,
                         const struct counter_detail *detail)
{
	if (detail->missed_ns > 0)
		exposition_common_seconds(out, column->tail, (uint64_t)detail->missed_ns);
}

static const struct counter_family families[] = {
	{ { "pmud_events_total", "counter",
	    "Events in a cgroup and its descendants, summed over CPUs." },
	  FOR_CGROUPS,
	  write_value },
	{ { "pmud_device_events_total", "counter", "Events on a device." },
	  FOR_DEVICES,
	  write_value },
	{ { "pmud_event_enabled_seconds_total", "counter",
	    "Time for which an event was enabled, if it has ever been multiplexed." },
	  FOR_DETAILS,
	  write_enabled },
	{ { "pmud_event_running_seconds_total", "counter",
	    "Time for which an event had a counter, if it has ever been multiplexed." },
	  FOR_DETAILS,
	  write_running },
	{ { "pmud_event_missed_seconds_total", "counter", "Time that a total lacks, if any." },
	  FOR_DETAILS,
	  write_missed },
};

/*
 * These two are nearly half of the text. They have no values in them, and so seldom change. Their
 * text is therefore kept with the layout, compressed.
 */
static const struct kept_family kept_families[] = {
	{ { { "pmud_event_state", "gauge", "1 for the state that a total is in." },
	    FOR_BOTH,
	    write_state },
	  summarize_state },
	{ { { "pmud_event_running_ratio", "gauge",
	      "The share of its enabled time for which an event has had a counter." },
	    FOR_BOTH,
	    write_running_ratio },
	  summarize_running_ratio },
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

static bool is_in_scope(const struct counter_family *family, const struct counter_metrics *metrics,
                        const struct label_set *set)
{
	if (family->scope == FOR_CGROUPS || family->scope == FOR_DEVICES)
		return set->is_device == (family->scope == FOR_DEVICES);
	if (family->scope == FOR_BOTH)
		return true;

	const struct compact_value *values = &metrics->answer.values[set->first_value];

	for (size_t i = 0; i < series_layout_profile(metrics->answer.layout, set)->n_columns; i++)
		if (values[i].detail > 0)
			return true;
	return false;
}

/* Writes the series of the label sets from first up to end. */
static void write_sets(struct exposition *out, const struct counter_metrics *metrics,
                       const struct counter_family *family, size_t first, size_t end)
{
	const struct series_layout *layout = metrics->answer.layout;
	const struct label_sets *sets = &layout->sets;

	for (size_t i = first; i < end; i++) {
		const struct label_set *set = &sets->items[i];
		const struct layout_profile *profile = series_layout_profile(layout, set);

		if (profile->n_columns == 0 || !is_in_scope(family, metrics, set))
			continue;

		const struct compact_value *values = &metrics->answer.values[set->first_value];

		exposition_set_common_labels(out, label_span_text(&sets->pool, set->labels),
		                             (struct label_text){});
		for (size_t c = 0; c < profile->n_columns; c++)
			family->write(out, &profile->columns[c], values[c].number,
			              counter_metrics_detail(metrics, &values[c]));
	}
}

/* The hash of what the family says about the counters of those sets, beyond the layout. */
static uint64_t hash_details(const struct counter_metrics *metrics,
                             const struct kept_family *family, size_t first, size_t end)
{
	const struct series_layout *layout = metrics->answer.layout;
	uint64_t hash = 0;

	for (size_t i = first; i < end && metrics->n_details > 0; i++) {
		const struct label_set *set = &layout->sets.items[i];

		for (size_t c = 0; c < series_layout_profile(layout, set)->n_columns; c++) {
			const size_t index = set->first_value + c;
			const struct compact_value *value = &metrics->answer.values[index];

			if (value->detail == 0)
				continue;

			const uint64_t summary =
				family->summarize(counter_metrics_detail(metrics, value));

			if (summary != 0)
				hash = hash_add(hash_add(hash, index), summary);
		}
	}
	return hash;
}

static void write_kept_family(struct exposition *out, const struct counter_metrics *metrics,
                              const struct kept_family *family, size_t *next_part)
{
	struct series_layout *layout = metrics->answer.layout;

	exposition_begin_family(out, &family->counter.family);
	if (layout->sets.count > 0)
		exposition_write_metadata(out);
	for (size_t first = 0; first < layout->sets.count; first += SETS_PER_PART) {
		if (*next_part == layout->n_kept && !ARRAY_APPEND(layout->kept, layout->n_kept)) {
			out->body.failed = true;
			return;
		}

		const size_t end = MIN(first + SETS_PER_PART, layout->sets.count);
		const uint64_t hash = hash_details(metrics, family, first, end);
		struct kept_text *kept = &layout->kept[(*next_part)++];

		if (kept->is_valid && kept->hash == hash) {
			response_body_repeat_part(&out->body, &kept->part);
			continue;
		}
		response_body_record_part(&out->body, &kept->part);
		write_sets(out, metrics, &family->counter, first, end);
		response_body_record_part(&out->body, NULL);
		kept->hash = hash;
		kept->is_valid = !out->body.failed && !out->body.compressed.failed;
	}
}

static bool has_scale(const struct layout_column *column)
{
	return column->scale != 1 || column->unit.length > 0;
}

/* After a reload, a removed cgroup's totals are of an earlier profile with the same name. */
static bool has_earlier_scale(const struct series_layout *layout,
                              const struct layout_profile *profile, struct label_span event)
{
	const struct buffer *pool = &layout->sets.pool;

	for (const struct layout_profile *other = layout->profiles; other < profile; other++) {
		if (!label_spans_equal(pool, other->name, profile->name) ||
		    !label_spans_equal(pool, other->device, profile->device))
			continue;
		for (size_t c = 0; c < other->n_columns; c++)
			if (has_scale(&other->columns[c]) &&
			    label_spans_equal(pool, other->columns[c].event, event))
				return true;
	}
	return false;
}

static void write_scale(struct exposition *out, const struct label_sets *sets,
                        const struct layout_profile *profile, const struct layout_column *column)
{
	_cleanup_(buffer_deinit) struct buffer labels = {};

	exposition_put_label(&labels, "profile", label_sets_string(sets, profile->name));
	if (profile->device.length > 0)
		exposition_put_label(&labels, "device", label_sets_string(sets, profile->device));

	const struct series_name name = {
		.parts = { exposition_labels(out, &labels),
		           label_span_text(&sets->pool, column->event),
		           label_span_text(&sets->pool, column->unit) },
	};

	exposition_float(out, &name, column->scale);
}

/* Each device has its own scales. All cgroups of a profile share theirs. */
static void write_scales(struct exposition *out, const struct series_layout *layout)
{
	exposition_begin_family(out, &scale_family);
	for (size_t p = 0; p < layout->n_profiles; p++) {
		const struct layout_profile *profile = &layout->profiles[p];

		if (!label_sets_exports_profile(label_sets_string(&layout->sets, profile->name)))
			continue;
		for (size_t c = 0; c < profile->n_columns; c++)
			if (has_scale(&profile->columns[c]) &&
			    !has_earlier_scale(layout, profile, profile->columns[c].event))
				write_scale(out, &layout->sets, profile, &profile->columns[c]);
	}
}

void counter_text_write(struct exposition *out, const struct counter_metrics *metrics)
{
	size_t next_part = 0;

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		exposition_begin_family(out, &families[i].family);
		if (families[i].scope != FOR_DETAILS || metrics->n_details > 0)
			write_sets(out, metrics, &families[i], 0,
			           metrics->answer.layout->sets.count);
	}
	for (size_t i = 0; i < ARRAY_SIZE(kept_families); i++)
		write_kept_family(out, metrics, &kept_families[i], &next_part);
	write_scales(out, metrics->answer.layout);
}

/*
 * cAdvisor has no label for the profile. So if several profiles count an event in one cgroup, only
 * the profile whose name sorts first is exported.
 */
static bool is_in_earlier_profile(const struct series_layout *layout, const struct label_set *set,
                                  struct label_span event)
{
	for (const struct label_set *other = set->prefix;
	     other && other->path.length == set->path.length; other = other->prefix) {
		const struct layout_profile *profile = series_layout_profile(layout, other);

		for (size_t c = 0; c < profile->n_columns; c++)
			if (label_spans_equal(&layout->sets.pool, profile->columns[c].event, event))
				return true;
	}
	return false;
}

/* cAdvisor's name is the runtime's name for the container, which under Kubernetes is its ID. */
static void put_cadvisor_labels(struct buffer *out, const struct label_sets *sets,
                                const struct label_set *set)
{
	const char *path = label_sets_string(sets, set->path);
	struct cgroup_names names;

	cgroup_names_init(&names, path);
	exposition_put_label(out, "id", path);
	if (set->names[NAME_CONTAINER].length > 0 && set->names[NAME_POD].length == 0)
		exposition_put_label(out, "name",
		                     label_sets_string(sets, set->names[NAME_CONTAINER]));
	else if (set->names[NAME_POD].length > 0 && names.container_id.length > 0)
		exposition_put_label_text(out, "name", names.container_id);
	for (enum container_name which = 0; which < N_CONTAINER_NAMES; which++)
		label_sets_put_name(sets, set, which, out);
}

static void write_cadvisor_cgroup(struct exposition *out, const struct counter_metrics *metrics,
                                  const struct label_set *set, counter_write_fn write)
{
	const struct series_layout *layout = metrics->answer.layout;
	const struct layout_profile *profile = series_layout_profile(layout, set);
	size_t index = set->first_value;
	_cleanup_(buffer_deinit) struct buffer id = {};
	_cleanup_(buffer_deinit) struct buffer cpu = {};

	put_cadvisor_labels(&id, &layout->sets, set);
	for (size_t row = 0; row < MAX(set->n_cpus, 1); row++) {
		buffer_clear(&cpu);
		/* For a sum over CPUs, cAdvisor has a label with an empty value. */
		if (set->n_cpus > 0)
			exposition_put_label_number(&cpu, "cpu",
			                            layout->cpus[set->first_cpu + row]);
		else
			exposition_put_label(&cpu, "cpu", "");
		exposition_set_common_labels(out, exposition_labels(out, &id),
		                             exposition_labels(out, &cpu));
		for (size_t c = 0; c < profile->n_columns; c++) {
			const struct compact_value *value = &metrics->answer.values[index++];

			if (!is_in_earlier_profile(layout, set, profile->columns[c].event))
				write(out, &profile->columns[c], value->number,
				      counter_metrics_detail(metrics, value));
		}
	}
}

void counter_text_write_cadvisor(struct exposition *out, const struct counter_metrics *metrics,
                                 bool per_cpu)
{
	const struct label_sets *sets = &metrics->answer.layout->sets;

	for (size_t i = 0; i < ARRAY_SIZE(cadvisor_families); i++) {
		const struct counter_family *family = &cadvisor_families[i];

		exposition_begin_family(out, &family->family);
		/* A removed cgroup that never ran has only its sums, even if each CPU is asked for.
		 */
		for (size_t j = 0; j < sets->count; j++)
			if (is_in_scope(family, metrics, &sets->items[j]) &&
			    (sets->items[j].n_cpus > 0) == per_cpu)
				write_cadvisor_cgroup(out, metrics, &sets->items[j], family->write);
	}
}
