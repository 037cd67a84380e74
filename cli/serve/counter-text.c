#include "cli/serve/counter-text.h"

#include "cli/serve/cgroup-names.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/hash.h"

enum counter_family_scope {
	FOR_CGROUPS,
	FOR_DEVICES,
	FOR_BOTH,
	/* The family has no series for a counter unless has_times(). */
	FOR_TIMES,
};

/* Writes the counter's series of one family, if it has one, with the common labels. */
typedef void (*counter_write_fn)(struct exposition *out, const struct layout_column *column,
                                 int64_t value, const struct counter_detail *detail);

struct counter_family {
	struct metric_family family;
	enum counter_family_scope scope;
	counter_write_fn write;
};

/* Gives different numbers for details of which a family would say different things. */
typedef uint64_t (*detail_summary_fn)(const struct counter_detail *detail);

struct kept_family {
	struct counter_family counter;
	/* It gives 0 if the family would say the same without the detail. */
	detail_summary_fn summarize;
};

static void write_value(struct exposition *out, const struct layout_column *column, int64_t value,
                        const struct counter_detail *detail)
{
	if (value != PMUD_UNKNOWN)
		exposition_common_count(out, column->tail, (uint64_t)value);
}

static void write_unless_zero(struct exposition *out, const struct layout_column *column,
                              int64_t value, const struct counter_detail *detail)
{
	if (value != 0)
		write_value(out, column, value, detail);
}

static void write_if_zero(struct exposition *out, const struct layout_column *column, int64_t value,
                          const struct counter_detail *detail)
{
	if (value == 0)
		write_value(out, column, value, detail);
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

static bool has_times(const struct counter_detail *detail)
{
	return is_multiplexed(detail) || detail->missed_ns > 0;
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

static const struct metric_family events_family = {
	"pmud_events_total", "counter", "Events in a cgroup and its descendants, summed over CPUs."
};

static const struct counter_family families[] = {
	{ { "pmud_device_events_total", "counter", "Events on a device." },
	  FOR_DEVICES,
	  write_value },
	{ { "pmud_event_enabled_seconds_total", "counter",
	    "Time for which an event was enabled, if it has ever been multiplexed." },
	  FOR_TIMES,
	  write_enabled },
	{ { "pmud_event_running_seconds_total", "counter",
	    "Time for which an event had a counter, if it has ever been multiplexed." },
	  FOR_TIMES,
	  write_running },
	{ { "pmud_event_missed_seconds_total", "counter", "Time that a total lacks, if any." },
	  FOR_TIMES,
	  write_missed },
};

/* These two have no values in them, and so seldom change. They are written in kept parts. */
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

static bool is_in_scope(enum counter_family_scope scope, const struct counter_metrics *metrics,
                        const struct label_set *set)
{
	if (scope == FOR_CGROUPS || scope == FOR_DEVICES)
		return set->is_device == (scope == FOR_DEVICES);
	if (scope == FOR_BOTH)
		return true;

	const struct compact_value *values = &metrics->answer.values[set->first_value];

	for (size_t i = 0; i < series_layout_profile(metrics->answer.layout, set)->n_columns; i++)
		if (values[i].detail > 0 && has_times(counter_metrics_detail(metrics, &values[i])))
			return true;
	return false;
}

static void write_group(struct exposition *out, const struct counter_metrics *metrics,
                        const struct set_group *group, enum counter_family_scope scope,
                        counter_write_fn write)
{
	const struct series_layout *layout = metrics->answer.layout;
	const struct label_sets *sets = &layout->sets;

	for (size_t i = group->first; i < group->end; i++) {
		const struct label_set *set = &sets->items[i];
		const struct layout_profile *profile = series_layout_profile(layout, set);

		if (profile->n_columns == 0 || !is_in_scope(scope, metrics, set))
			continue;

		const struct compact_value *values = &metrics->answer.values[set->first_value];

		exposition_set_common_labels(out, label_span_text(&sets->pool, set->labels),
		                             (struct label_text){});
		for (size_t c = 0; c < profile->n_columns; c++)
			write(out, &profile->columns[c], values[c].number,
			      counter_metrics_detail(metrics, &values[c]));
	}
}

static void write_all(struct exposition *out, const struct counter_metrics *metrics,
                      enum counter_family_scope scope, counter_write_fn write)
{
	const struct set_group all = { .end = metrics->answer.layout->sets.count };

	if (scope != FOR_TIMES || metrics->n_details > 0)
		write_group(out, metrics, &all, scope, write);
}

/* The totals that are still 0 come last, in kept parts. */
static void write_events(struct exposition *out, const struct counter_metrics *metrics)
{
	const struct series_layout *layout = metrics->answer.layout;

	exposition_begin_family(out, &events_family);
	write_all(out, metrics, FOR_CGROUPS, write_unless_zero);
	for (size_t g = 0; g < layout->n_groups; g++) {
		const struct set_group *group = &layout->groups[g];
		const uint64_t zeros = compact_answer_hash_zeros(&metrics->answer, group);

		if (zeros == 0 || !exposition_begin_part(out, group->hash, zeros))
			continue;
		write_group(out, metrics, group, FOR_CGROUPS, write_if_zero);
		exposition_end_part(out);
	}
}

/* The hash of what a family says about the group's counters, beyond their labels. */
static uint64_t hash_details(const struct counter_metrics *metrics, const struct set_group *group,
                             detail_summary_fn summarize)
{
	const struct series_layout *layout = metrics->answer.layout;
	uint64_t hash = 0;
	size_t place = 0;

	for (size_t i = group->first; i < group->end && metrics->n_details > 0; i++) {
		const struct label_set *set = &layout->sets.items[i];
		const size_t n_columns = series_layout_profile(layout, set)->n_columns;

		for (size_t c = 0; c < n_columns; c++, place++) {
			const struct compact_value *value =
				&metrics->answer.values[set->first_value + c];

			if (value->detail == 0)
				continue;

			const uint64_t summary = summarize(counter_metrics_detail(metrics, value));

			if (summary != 0)
				hash = hash_add(hash_add(hash, place), summary);
		}
	}
	return hash;
}

static void write_kept_family(struct exposition *out, const struct counter_metrics *metrics,
                              const struct kept_family *family)
{
	const struct series_layout *layout = metrics->answer.layout;

	exposition_begin_family(out, &family->counter.family);
	for (size_t g = 0; g < layout->n_groups; g++) {
		const struct set_group *group = &layout->groups[g];

		if (!exposition_begin_part(out, group->hash,
		                           hash_details(metrics, group, family->summarize)))
			continue;
		write_group(out, metrics, group, family->counter.scope, family->counter.write);
		exposition_end_part(out);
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
	write_events(out, metrics);
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		exposition_begin_family(out, &families[i].family);
		write_all(out, metrics, families[i].scope, families[i].write);
	}
	for (size_t i = 0; i < ARRAY_SIZE(kept_families); i++)
		write_kept_family(out, metrics, &kept_families[i]);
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
		/*
		 * For a sum, cAdvisor has a label with an empty value. Past PerCPUMemoryMax=, a sum
		 * is all that a cgroup has.
		 */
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

void counter_text_write_cadvisor(struct exposition *out, const struct counter_metrics *metrics)
{
	const struct label_sets *sets = &metrics->answer.layout->sets;

	for (size_t i = 0; i < ARRAY_SIZE(cadvisor_families); i++) {
		const struct counter_family *family = &cadvisor_families[i];

		exposition_begin_family(out, &family->family);
		for (size_t j = 0; j < sets->count; j++)
			if (is_in_scope(family->scope, metrics, &sets->items[j]))
				write_cadvisor_cgroup(out, metrics, &sets->items[j], family->write);
	}
}
