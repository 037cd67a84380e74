#include "cli/serve/counter-text.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"

enum {
	/* A change in one label set has the text of this many written and compressed again. */
	SETS_PER_CHUNK = 64
};

enum cached_family {
	CACHED_STATES,
	CACHED_RATIOS,
	N_CACHED_FAMILIES
};

struct counter_chunk {
	struct gzip_part parts[N_CACHED_FAMILIES];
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

	if (row->state == COUNTER_ROW_NO_STATE)
		return;

	const char *state = pmud_state_name((enum pmud_state)row->state);
	const char *end = stpcpy(stpcpy(stpcpy(label, ",state=\""), state), "\"");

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

static const struct counter_family cached_families[] = {
	[CACHED_STATES] = { { "pmud_event_state", "gauge", "1 for the state that a total is in." },
	                    FOR_BOTH,
	                    write_state },
	[CACHED_RATIOS] = { { "pmud_event_running_ratio", "gauge",
	                      "The share of its enabled time for which an event has had a "
	                      "counter." },
	                    FOR_BOTH,
	                    write_running_ratio },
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

/* Writes the series of the label sets from first up to end. */
static void write_sets(struct exposition *out, const struct counter_metrics *metrics,
                       const struct counter_family *family, size_t first, size_t end)
{
	const struct label_sets *sets = &metrics->sets;
	struct series_name name = {};

	for (size_t i = first; i < end; i++) {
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

static void write_scales(struct exposition *out, const struct counter_metrics *metrics)
{
	exposition_begin_family(out, &scale_family);
	for (size_t i = 0; i < metrics->n_scales; i++) {
		const struct counter_scale *scale = &metrics->scales[i];
		const struct series_name name = {
			.parts = { label_sets_text(&metrics->sets, scale->event),
			           label_sets_text(&metrics->sets, scale->unit) },
		};

		exposition_float(out, &name, scale->scale);
	}
}

/* Whether both have the same series, made of the same rows. */
static bool have_same_series(const struct counter_metrics *a, const struct counter_metrics *b)
{
	if (a->n_rows == 0 || a->n_rows != b->n_rows || a->sets.count != b->sets.count ||
	    a->sets.pool.length != b->sets.pool.length ||
	    memcmp(a->sets.pool.data, b->sets.pool.data, a->sets.pool.length) != 0)
		return false;
	for (size_t i = 0; i < a->sets.count; i++)
		if (a->sets.items[i].first != b->sets.items[i].first ||
		    a->sets.items[i].count != b->sets.items[i].count)
			return false;
	for (size_t i = 0; i < a->n_rows; i++)
		if (a->rows[i].event.start != b->rows[i].event.start)
			return false;
	return true;
}

static bool row_is_unchanged(const struct counter_row *now, const struct counter_row *before,
                             enum cached_family family)
{
	if (family == CACHED_STATES)
		return now->state == before->state;
	return now->enabled_ns == before->enabled_ns && now->running_ns == before->running_ns;
}

static bool sets_are_unchanged(const struct counter_metrics *now,
                               const struct counter_metrics *before, enum cached_family family,
                               size_t first, size_t end)
{
	for (const struct label_set *set = &now->sets.items[first]; set < &now->sets.items[end];
	     set++)
		for (size_t i = set->first; i < set->first + set->count; i++)
			if (!row_is_unchanged(&now->rows[i], &before->rows[i], family))
				return false;
	return true;
}

static void write_cached_family(struct exposition *out, const struct counter_metrics *metrics,
                                struct counter_text_cache *cache, enum cached_family family,
                                bool same_series)
{
	exposition_begin_family(out, &cached_families[family].family);
	if (metrics->n_rows > 0)
		exposition_write_metadata(out);
	for (size_t first = 0; first < metrics->sets.count; first += SETS_PER_CHUNK) {
		const size_t end = MIN(first + SETS_PER_CHUNK, metrics->sets.count);
		struct gzip_part *part = &cache->chunks[first / SETS_PER_CHUNK].parts[family];

		if (same_series &&
		    sets_are_unchanged(metrics, &cache->metrics, family, first, end)) {
			response_body_repeat_part(&out->body, part);
		} else {
			response_body_record_part(&out->body, part);
			write_sets(out, metrics, &cached_families[family], first, end);
			response_body_record_part(&out->body, NULL);
		}
	}
}

void counter_text_write(struct exposition *out, const struct counter_metrics *metrics,
                        struct counter_text_cache *cache)
{
	const bool same_series = have_same_series(metrics, &cache->metrics);

	while (cache->n_chunks * SETS_PER_CHUNK < metrics->sets.count) {
		if (!ARRAY_APPEND(cache->chunks, cache->n_chunks)) {
			out->body.failed = true;
			return;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		exposition_begin_family(out, &families[i].family);
		write_sets(out, metrics, &families[i], 0, metrics->sets.count);
	}
	for (enum cached_family family = 0; family < N_CACHED_FAMILIES; family++)
		write_cached_family(out, metrics, cache, family, same_series);
	write_scales(out, metrics);
}

void counter_text_cache_keep(struct counter_text_cache *cache, struct counter_metrics *metrics)
{
	counter_metrics_deinit(&cache->metrics);
	if (!metrics)
		return;
	cache->metrics = *metrics;
	*metrics = (struct counter_metrics){};
}

void counter_text_cache_deinit(struct counter_text_cache *cache)
{
	counter_metrics_deinit(&cache->metrics);
	for (size_t i = 0; i < cache->n_chunks; i++)
		for (size_t family = 0; family < N_CACHED_FAMILIES; family++)
			buffer_deinit(&cache->chunks[i].parts[family].deflated);
	free(cache->chunks);
}

/* Every CPU has the same events, so only the first CPU's rows are searched. */
static bool has_event(const struct counter_metrics *metrics, const struct label_set *set,
                      struct label_span event)
{
	const struct counter_row *rows = &metrics->rows[set->first];

	for (size_t i = 0; i < set->count && rows[i].cpu == rows[0].cpu; i++)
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
	_cleanup_(buffer_deinit) struct buffer cpu = {};
	struct series_name name = {};

	exposition_put_label(&id, "id", label_sets_string(&metrics->sets, set->path));
	name.parts[0] = exposition_labels(out, &id);
	for (size_t i = set->first; i < set->first + set->count; i++) {
		const struct counter_row *row = &metrics->rows[i];

		/*
		 * A removed cgroup that never ran has only a sum over CPUs, even in a reply with
		 * per-CPU readings.
		 */
		if ((row->cpu != PMUD_UNKNOWN) != per_cpu ||
		    is_in_earlier_profile(metrics, set, row->event))
			continue;
		buffer_clear(&cpu);
		/* For a sum over CPUs, cAdvisor has a label with an empty value. */
		if (per_cpu)
			exposition_put_label_number(&cpu, "cpu", (uint64_t)row->cpu);
		else
			exposition_put_label(&cpu, "cpu", "");
		name.parts[1] = exposition_labels(out, &cpu);
		name.parts[2] = label_sets_text(&metrics->sets, row->event);
		write(out, &name, row);
	}
}

void counter_text_write_cadvisor(struct exposition *out, const struct counter_metrics *metrics,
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
