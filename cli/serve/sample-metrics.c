#include "cli/serve/sample-metrics.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/decimal.h"

enum sample_family {
	SAMPLES,
	SAMPLED_EVENTS,
	LEVEL_SAMPLES,
	LEVEL_EVENTS,
	LATENCY,
	FAMILY_COUNT
};

/* One series. */
struct sample_row {
	enum sample_family family;
	/* As labels: what is sampled, and what else tells the series apart. */
	struct label_span event;
	struct label_span detail;
	const char *suffix;
	uint64_t value;
};

static const struct metric_family families[] = {
	[SAMPLES] = { "pmud_samples_total", "counter", "Samples of a cgroup and its descendants." },
	[SAMPLED_EVENTS] = { "pmud_sampled_events_total", "counter",
	                     "Sum of the periods of a cgroup's samples, scaled for multiplexing, "
	                     "in "
	                     "the sampled event's unit. Series of different event, source or "
	                     "operation do not add up." },
	[LEVEL_SAMPLES] = { "pmud_memory_samples_total", "counter",
	                    "Memory samples, by where the data was found." },
	[LEVEL_EVENTS] = { "pmud_memory_accesses_total", "counter",
	                   "Accesses that the sampled event counted, by where the data was found. "
	                   "With min_latency, only loads of at least that many cycles, and on "
	                   "Intel "
	                   "only those that the processor picked at random to time." },
	[LATENCY] = { "pmud_memory_latency_cycles", "histogram",
	              "Latency of loads, weighed by period. Loads faster than min_latency cycles "
	              "are "
	              "left out, and with loads=l1_misses so are those that hit L1." },
};

static const struct metric_family left_out_family = {
	"pmud_sampling_left_out_cgroups", "gauge",
	"Sampled cgroups for whose running totals the daemon has no room."
};

void sample_metrics_deinit(struct sample_metrics *metrics)
{
	label_sets_deinit(&metrics->sets);
	free(metrics->rows);
	*metrics = (struct sample_metrics){};
}

static void add(struct sample_metrics *metrics, struct sample_row row)
{
	if (ARRAY_APPEND(metrics->rows, metrics->count))
		metrics->rows[metrics->count - 1] = row;
	else
		metrics->sets.pool.failed = true;
}

/* The labels of both, side by side. */
static struct label_span join(struct sample_metrics *metrics, struct label_span first,
                              struct label_span second)
{
	struct buffer *pool = &metrics->sets.pool;
	const size_t start = pool->length;

	if (first.length == 0 || second.length == 0)
		return first.length > 0 ? first : second;
	/* With room made first, the pool does not move while it is copied from. */
	if (buffer_room(pool, first.length + second.length)) {
		buffer_append(pool, pool->data + first.start, first.length);
		buffer_append(pool, pool->data + second.start, second.length);
	}
	return label_sets_span_since(&metrics->sets, start);
}

/* Reads a count as a row of its own. */
static void take_row(struct sample_metrics *metrics, struct sample_row row,
                     struct json_reader *reader)
{
	if (json_read_count(reader, &row.value))
		add(metrics, row);
}

/* So that the levels add up to all samples, the unknown ones have a label too. */
static void write_word(struct buffer *out, const char *name, struct json_reader *reader)
{
	struct json_text word = { "unknown", strlen("unknown") };

	json_read_string(reader, &word);
	label_write(out, name, word);
}

static void write_number(struct buffer *out, const char *name, uint64_t number)
{
	char digits[DECIMAL_DIGITS_MAX];
	struct decimal decimal;

	decimal_init(&decimal, number);
	decimal_put(digits, &decimal);
	label_write(out, name, (struct json_text){ digits, decimal.length });
}

/* Turns a member that tells one source of samples from another into a label. False if it is none.
 */
static bool take_source_label(struct sample_metrics *metrics, struct json_reader *reader)
{
	struct buffer *pool = &metrics->sets.pool;
	uint64_t cycles = 0;

	if (json_at_key(reader, "operation"))
		write_word(pool, "operation", reader);
	else if (json_at_key(reader, "source"))
		write_word(pool, "source", reader);
	else if (!json_at_key(reader, "minLatency"))
		return false;
	else if (json_read_count(reader, &cycles))
		write_number(pool, "min_latency", cycles);
	return true;
}

static void take_source(struct sample_metrics *metrics, struct json_reader *reader)
{
	const size_t start = metrics->sets.pool.length;
	struct sample_row row = { .family = SAMPLED_EVENTS };

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "events"))
			json_read_count(reader, &row.value);
		else if (!take_source_label(metrics, reader))
			json_skip_member(reader);
	row.detail = label_sets_span_since(&metrics->sets, start);
	add(metrics, row);
}

static void take_level(struct sample_metrics *metrics, struct json_reader *reader)
{
	const size_t start = metrics->sets.pool.length;
	struct sample_row samples = { .family = LEVEL_SAMPLES };
	struct sample_row accesses = { .family = LEVEL_EVENTS };
	bool counts_accesses = false;

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "level"))
			write_word(&metrics->sets.pool, "level", reader);
		else if (json_at_key(reader, "samples"))
			json_read_count(reader, &samples.value);
		else if (json_at_key(reader, "events"))
			json_read_count(reader, &accesses.value);
		else if (json_at_key(reader, "countsAccesses"))
			counts_accesses = json_read_bool(reader);
		else if (!take_source_label(metrics, reader))
			json_skip_member(reader);
	samples.detail = accesses.detail = label_sets_span_since(&metrics->sets, start);
	add(metrics, samples);
	if (counts_accesses)
		add(metrics, accesses);
}

/* Its bound is the label that has been written since start. */
static void add_bucket(struct sample_metrics *metrics, size_t start, uint64_t events)
{
	add(metrics, (struct sample_row){ .family = LATENCY,
	                                  .detail = label_sets_span_since(&metrics->sets, start),
	                                  .suffix = "_bucket",
	                                  .value = events });
}

static void take_bucket(struct sample_metrics *metrics, struct json_reader *reader)
{
	const size_t start = metrics->sets.pool.length;
	uint64_t bound = 0;
	uint64_t events = 0;

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "atMost"))
			json_read_count(reader, &bound);
		else if (json_at_key(reader, "events"))
			json_read_count(reader, &events);
		else
			json_skip_member(reader);
	write_number(&metrics->sets.pool, "le", bound);
	add_bucket(metrics, start, events);
}

static void take_misses_only(struct sample_metrics *metrics, struct json_reader *reader)
{
	if (json_read_bool(reader))
		label_write(&metrics->sets.pool, "loads",
		            (struct json_text){ "l1_misses", strlen("l1_misses") });
}

/* The daemon writes the members that become labels before the buckets. */
static void take_latency(struct sample_metrics *metrics, struct json_reader *reader)
{
	struct buffer *pool = &metrics->sets.pool;
	const size_t start = pool->length;
	const size_t first = metrics->count;
	struct sample_row sum = { .family = LATENCY, .suffix = "_sum" };
	struct sample_row count = { .family = LATENCY, .suffix = "_count" };
	struct label_span source = {};

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "buckets")) {
			source = label_sets_span_since(&metrics->sets, start);
			for (json_enter_array(reader); json_next_item(reader);)
				take_bucket(metrics, reader);
		} else if (json_at_key(reader, "events")) {
			json_read_count(reader, &count.value);
		} else if (json_at_key(reader, "cycles")) {
			json_read_count(reader, &sum.value);
		} else if (json_at_key(reader, "missesOnly")) {
			take_misses_only(metrics, reader);
		} else if (!take_source_label(metrics, reader)) {
			json_skip_member(reader);
		}
	if (count.value == 0)
		return;

	const size_t last_bound = pool->length;

	label_write(pool, "le", (struct json_text){ "+Inf", strlen("+Inf") });
	add_bucket(metrics, last_bound, count.value);
	add(metrics, sum);
	add(metrics, count);
	for (size_t i = first; i < metrics->count; i++)
		metrics->rows[i].detail = join(metrics, source, metrics->rows[i].detail);
}

static void take_section(struct sample_metrics *metrics, struct json_reader *reader)
{
	const size_t first = metrics->count;
	struct label_span kind = {};
	struct label_span event = {};
	struct sample_row events = { .family = SAMPLED_EVENTS };
	size_t n_sources = 0;

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "kind"))
			kind = label_sets_take_label(&metrics->sets, "kind", reader);
		else if (json_at_key(reader, "event"))
			event = label_sets_take_label(&metrics->sets, "event", reader);
		else if (json_at_key(reader, "samples"))
			take_row(metrics, (struct sample_row){ .family = SAMPLES }, reader);
		else if (json_at_key(reader, "events"))
			json_read_count(reader, &events.value);
		else if (json_at_key(reader, "sources"))
			for (json_enter_array(reader); json_next_item(reader); n_sources++)
				take_source(metrics, reader);
		else if (json_at_key(reader, "levels"))
			for (json_enter_array(reader); json_next_item(reader);)
				take_level(metrics, reader);
		else if (json_at_key(reader, "latency"))
			take_latency(metrics, reader);
		else
			json_skip_member(reader);

	if (n_sources == 0)
		add(metrics, events);
	for (size_t i = first; i < metrics->count; i++) {
		metrics->rows[i].event = event;
		if (metrics->rows[i].family == SAMPLES || metrics->rows[i].family == SAMPLED_EVENTS)
			metrics->rows[i].detail = join(metrics, kind, metrics->rows[i].detail);
	}
}

static void take_total(struct sample_metrics *metrics, struct json_reader *reader)
{
	struct label_set set = { .first = metrics->count };

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "sections"))
			for (json_enter_array(reader); json_next_item(reader);)
				take_section(metrics, reader);
		else if (!label_sets_take_member(&metrics->sets, &set, reader))
			json_skip_member(reader);

	set.count = metrics->count - set.first;
	if (label_sets_add(&metrics->sets, &set) < 0)
		json_reader_fail(reader, -ENOMEM);
}

void sample_metrics_take(void *target, struct json_reader *reader)
{
	struct sample_metrics *metrics = target;

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "totals"))
			for (json_enter_array(reader); json_next_item(reader);)
				take_total(metrics, reader);
		else if (json_at_key(reader, "leftOut"))
			json_read_count(reader, &metrics->left_out);
		else
			json_skip_member(reader);
}

static void write_subject(struct exposition *out, const struct sample_metrics *metrics,
                          const struct label_set *set, enum sample_family family)
{
	const struct label_sets *sets = &metrics->sets;

	for (size_t i = set->first; i < set->first + set->count; i++) {
		const struct sample_row *row = &metrics->rows[i];
		const struct series_name name = {
			.parts = { label_sets_labels(sets, set->labels),
			           label_sets_labels(sets, row->event),
			           label_sets_labels(sets, row->detail) },
			.suffix = row->suffix,
		};

		if (row->family == family)
			exposition_count(out, &name, row->value);
	}
}

void sample_metrics_write(struct exposition *out, const struct sample_metrics *metrics)
{
	for (enum sample_family family = 0; family < FAMILY_COUNT; family++) {
		exposition_begin(out, &families[family]);
		for (size_t i = 0; i < metrics->sets.count; i++)
			write_subject(out, metrics, &metrics->sets.items[i], family);
	}
	exposition_begin(out, &left_out_family);
	exposition_count(out, &(struct series_name){}, metrics->left_out);
}
