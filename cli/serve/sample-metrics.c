#include "cli/serve/sample-metrics.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"

enum sample_family {
	SAMPLES,
	SAMPLED_EVENTS,
	LEVEL_SAMPLES,
	LEVEL_EVENTS,
	LATENCY,
	FAMILY_COUNT
};

/* The values of a column. */
enum {
	VALUE_SAMPLES,
	VALUE_EVENTS,
	VALUES_PER_SECTION
};

/* One series of a section's detail. The detail's last row is no series, and has FAMILY_COUNT. */
struct sample_row {
	enum sample_family family;
	/* The labels that distinguish it from the section's other series. */
	struct label_span detail;
	const char *suffix;
	uint64_t value;
};

static const struct metric_family families[] = {
	[SAMPLES] = { "pmud_samples_total", "counter", "Samples of a cgroup and its descendants." },
	[SAMPLED_EVENTS] = { "pmud_sampled_events_total", "counter",
	                     "Sum of the periods of a cgroup's samples, scaled for multiplexing, "
	                     "in the sampled event's unit. Series of different event, source or "
	                     "operation do not add up." },
	[LEVEL_SAMPLES] = { "pmud_memory_samples_total", "counter",
	                    "Memory samples, by where the data was found." },
	[LEVEL_EVENTS] = { "pmud_memory_accesses_total", "counter",
	                   "Accesses that the sampled event counted, by where the data was found. "
	                   "With min_latency, only loads of at least that many cycles, and on "
	                   "Intel only those that the processor picked at random to time." },
	[LATENCY] = { "pmud_memory_latency_cycles", "histogram",
	              "Latency of loads, weighted by period. Loads faster than min_latency cycles "
	              "are left out, and with loads=l1_misses so are those that hit L1." },
};

static const struct metric_family left_out_family = {
	"pmud_sampling_left_out_cgroups", "gauge",
	"Sampled cgroups for whose running totals the daemon has no room."
};

void sample_metrics_init(struct sample_metrics *metrics, struct series_layout *known)
{
	*metrics = (struct sample_metrics){};
	compact_answer_init(&metrics->answer, VALUES_PER_SECTION, known);
}

void sample_metrics_deinit(struct sample_metrics *metrics)
{
	compact_answer_deinit(&metrics->answer);
	buffer_deinit(&metrics->pool);
	free(metrics->rows);
}

static void add_row(struct sample_metrics *metrics, struct sample_row row)
{
	if (ARRAY_APPEND(metrics->rows, metrics->n_rows))
		metrics->rows[metrics->n_rows - 1] = row;
	else
		metrics->pool.failed = true;
}

/* Returns a span that has the labels of both. */
static struct label_span concat_labels(struct sample_metrics *metrics, struct label_span first,
                                       struct label_span second)
{
	struct buffer *pool = &metrics->pool;
	const size_t start = pool->length;

	if (first.length == 0 || second.length == 0)
		return first.length > 0 ? first : second;
	/* Reserving room first keeps the pool from moving while it is copied from. */
	if (buffer_room(pool, first.length + second.length)) {
		buffer_append(pool, pool->data + first.start, first.length);
		buffer_append(pool, pool->data + second.start, second.length);
	}
	return label_span_since(&metrics->pool, start);
}

/* Reads a string as a label, and null as "unknown", so that the series add up to all samples. */
static void read_enum_label(struct buffer *out, const char *name, struct json_reader *reader)
{
	struct json_text word = { "unknown", strlen("unknown") };

	json_read_string(reader, &word);
	exposition_put_label_text(out, name, word);
}

/*
 * If the member is one that distinguishes sources of samples, appends it to the pool as a label.
 * Returns false, and reads nothing, for any other member.
 */
static bool read_source_label(struct sample_metrics *metrics, struct json_reader *reader)
{
	struct buffer *pool = &metrics->pool;
	uint64_t cycles = 0;

	if (json_at_key(reader, "operation"))
		read_enum_label(pool, "operation", reader);
	else if (json_at_key(reader, "source"))
		read_enum_label(pool, "source", reader);
	else if (!json_at_key(reader, "minLatency"))
		return false;
	else if (json_read_count(reader, &cycles))
		exposition_put_label_number(pool, "min_latency", cycles);
	return true;
}

static void read_source(struct sample_metrics *metrics, struct json_reader *reader)
{
	const size_t start = metrics->pool.length;
	struct sample_row row = { .family = SAMPLED_EVENTS };

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "events"))
			json_read_count(reader, &row.value);
		else if (!read_source_label(metrics, reader))
			json_skip_member(reader);
	row.detail = label_span_since(&metrics->pool, start);
	add_row(metrics, row);
}

static void read_level(struct sample_metrics *metrics, struct json_reader *reader)
{
	const size_t start = metrics->pool.length;
	struct sample_row samples = { .family = LEVEL_SAMPLES };
	struct sample_row accesses = { .family = LEVEL_EVENTS };
	bool counts_accesses = false;

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "level"))
			read_enum_label(&metrics->pool, "level", reader);
		else if (json_at_key(reader, "samples"))
			json_read_count(reader, &samples.value);
		else if (json_at_key(reader, "events"))
			json_read_count(reader, &accesses.value);
		else if (json_at_key(reader, "countsAccesses"))
			counts_accesses = json_read_bool(reader);
		else if (!read_source_label(metrics, reader))
			json_skip_member(reader);
	samples.detail = label_span_since(&metrics->pool, start);
	accesses.detail = samples.detail;
	add_row(metrics, samples);
	if (counts_accesses)
		add_row(metrics, accesses);
}

/* The bucket's "le" label is what has been appended to the pool since start. */
static void add_bucket(struct sample_metrics *metrics, size_t start, uint64_t events)
{
	add_row(metrics, (struct sample_row){ .family = LATENCY,
	                                      .detail = label_span_since(&metrics->pool, start),
	                                      .suffix = "_bucket",
	                                      .value = events });
}

static void read_bucket(struct sample_metrics *metrics, struct json_reader *reader)
{
	const size_t start = metrics->pool.length;
	uint64_t bound = 0;
	uint64_t events = 0;

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "atMost"))
			json_read_count(reader, &bound);
		else if (json_at_key(reader, "events"))
			json_read_count(reader, &events);
		else
			json_skip_member(reader);
	exposition_put_label_number(&metrics->pool, "le", bound);
	add_bucket(metrics, start, events);
}

/* This relies on the daemon writing the members that become labels before the buckets. */
static void read_latency(struct sample_metrics *metrics, struct json_reader *reader)
{
	struct buffer *pool = &metrics->pool;
	const size_t start = pool->length;
	const size_t first = metrics->n_rows;
	struct sample_row sum = { .family = LATENCY, .suffix = "_sum" };
	struct sample_row count = { .family = LATENCY, .suffix = "_count" };
	struct label_span source = {};

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "buckets")) {
			source = label_span_since(&metrics->pool, start);
			for (json_enter_array(reader); json_next_item(reader);)
				read_bucket(metrics, reader);
		} else if (json_at_key(reader, "events")) {
			json_read_count(reader, &count.value);
		} else if (json_at_key(reader, "cycles")) {
			json_read_count(reader, &sum.value);
		} else if (json_at_key(reader, "missesOnly")) {
			if (json_read_bool(reader))
				exposition_put_label(pool, "loads", "l1_misses");
		} else if (!read_source_label(metrics, reader)) {
			json_skip_member(reader);
		}
	if (count.value == 0)
		return;

	const size_t last_bound = pool->length;

	exposition_put_label(pool, "le", "+Inf");
	add_bucket(metrics, last_bound, count.value);
	add_row(metrics, sum);
	add_row(metrics, count);
	for (size_t i = first; i < metrics->n_rows; i++)
		metrics->rows[i].detail = concat_labels(metrics, source, metrics->rows[i].detail);
}

static void read_detail(struct sample_metrics *metrics, struct json_reader *reader)
{
	const size_t first = metrics->n_rows;
	uint64_t index = INT64_MAX;

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "index"))
			json_read_count(reader, &index);
		else if (json_at_key(reader, "sources"))
			for (json_enter_array(reader); json_next_item(reader);)
				read_source(metrics, reader);
		else if (json_at_key(reader, "levels"))
			for (json_enter_array(reader); json_next_item(reader);)
				read_level(metrics, reader);
		else if (json_at_key(reader, "latency"))
			read_latency(metrics, reader);
		else
			json_skip_member(reader);

	add_row(metrics, (struct sample_row){ .family = FAMILY_COUNT });
	if (metrics->pool.failed)
		json_reader_fail(reader, -ENOMEM);
	compact_answer_attach_detail(&metrics->answer, reader, (int64_t)index, first);
}

void sample_metrics_decode(void *userdata, struct json_reader *reader)
{
	struct sample_metrics *metrics = userdata;

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "details"))
			for (json_enter_array(reader); json_next_item(reader);)
				read_detail(metrics, reader);
		else if (json_at_key(reader, "leftOut"))
			json_read_count(reader, &metrics->left_out);
		else
			compact_answer_read_member(&metrics->answer, reader);
}

/* Writes the family's series among the rows of one detail, and returns whether there were any. */
static bool write_rows(struct exposition *out, const struct sample_metrics *metrics,
                       const struct sample_row *row, struct series_name *name,
                       enum sample_family family)
{
	bool has_written = false;

	for (; row->family != FAMILY_COUNT; row++) {
		if (row->family != family)
			continue;
		name->parts[2] = label_span_text(&metrics->pool, row->detail);
		name->suffix = row->suffix;
		exposition_count(out, name, row->value);
		has_written = true;
	}
	return has_written;
}

/* Whether nothing has been sampled. Such a section has just two series, and both are 0. */
static bool is_empty(const struct compact_value *values)
{
	return values[VALUE_SAMPLES].number == 0 && values[VALUE_EVENTS].number == 0 &&
	       values[VALUE_SAMPLES].detail == 0;
}

/* Writes either the empty sections, or the others. */
static void write_set(struct exposition *out, const struct sample_metrics *metrics,
                      const struct label_set *set, enum sample_family family, bool empty)
{
	const struct buffer *pool = &metrics->answer.layout->sets.pool;
	const struct layout_profile *profile = series_layout_profile(metrics->answer.layout, set);
	const bool has_value = family == SAMPLES || family == SAMPLED_EVENTS;

	for (size_t c = 0; c < profile->n_columns; c++) {
		const struct layout_column *column = &profile->columns[c];
		const struct compact_value *values =
			&metrics->answer.values[set->first_value + c * VALUES_PER_SECTION];

		if (is_empty(values) != empty)
			continue;

		const uint32_t detail = values[VALUE_SAMPLES].detail;
		const int64_t value =
			values[family == SAMPLES ? VALUE_SAMPLES : VALUE_EVENTS].number;
		/* The families of memory samples have no kind. */
		struct series_name name = {
			.parts = { label_span_text(pool, set->labels),
			           label_span_text(pool,
			                           has_value ? column->labels : column->event) },
		};

		/* Sources take the place of the sum. */
		if (detail > 0 &&
		    write_rows(out, metrics, &metrics->rows[detail - 1], &name, family))
			continue;
		if (!has_value || value == PMUD_UNKNOWN)
			continue;
		exposition_set_common_labels(out, name.parts[0], (struct label_text){});
		exposition_common_count(out, column->tail, (uint64_t)value);
	}
}

static void write_empty_sections(struct exposition *out, const struct sample_metrics *metrics,
                                 enum sample_family family)
{
	const struct series_layout *layout = metrics->answer.layout;

	for (size_t g = 0; g < layout->n_groups; g++) {
		const struct set_group *group = &layout->groups[g];
		const uint64_t zeros = compact_answer_hash_zeros(&metrics->answer, group);

		if (zeros == 0 || !exposition_begin_part(out, group->hash, zeros))
			continue;
		for (size_t i = group->first; i < group->end; i++)
			write_set(out, metrics, &layout->sets.items[i], family, true);
		exposition_end_part(out);
	}
}

void sample_metrics_write(struct exposition *out, const struct sample_metrics *metrics)
{
	const struct label_sets *sets = &metrics->answer.layout->sets;
	/* The later families come from details alone. */
	const enum sample_family end = metrics->n_rows > 0 ? FAMILY_COUNT : LEVEL_SAMPLES;

	for (enum sample_family family = 0; family < end; family++) {
		exposition_begin_family(out, &families[family]);
		for (size_t i = 0; i < sets->count; i++)
			write_set(out, metrics, &sets->items[i], family, false);
		if (family < LEVEL_SAMPLES)
			write_empty_sections(out, metrics, family);
	}
	exposition_begin_family(out, &left_out_family);
	exposition_count(out, &(struct series_name){}, metrics->left_out);
}
