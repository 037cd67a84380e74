/*
 * The pprof format. Periods of different events cannot be added up, so each event has its own
 * sample type. A misprediction is attributed to its branch, and not to the sample that recorded it.
 */
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/export/pprof-limits.h"
#include "lib/export/pprof-locations.h"
#include "lib/export/pprof-rows.h"
#include "lib/export/stack-profile.h"
#include "lib/sample/evsel.h"

#include <ctype.h>
#include <inttypes.h>

enum {
	/* A profile is thinned no further than this, whatever its size. */
	ROWS_MIN = 8,
	/* Room for the comments that are added once a profile has been measured. */
	LATE_NOTES_SIZE = 1024
};

/*
 * The mispredictions of one branch. The key is the index of its location, and that of the labels.
 */
struct misprediction {
	struct hash_key key;
	uint64_t count;
	uint64_t events;
};

struct pprof {
	/* Must be first: on_record() casts a pointer to it to a struct pprof. */
	struct stack_profile stacks;
	struct hashmap mappings;
	struct hashmap mispredictions;
	uint64_t empty_branches;
	/*
	 * Latencies and mispredictions are weighted by period, so each can be summed only over
	 * events that count the same thing. These are the first event that has latencies and the
	 * first that has branch predictions, or NULL.
	 */
	const struct evsel *latency_event;
	const struct evsel *prediction_event;

	struct pprof_rows rows;
	/* What is written in place of rows, unless it is empty. */
	struct pprof_rows thinned;
	bool has_cut_stacks;

	const struct export_input *input;
	struct pprof_encoder encoder;
};

static void pprof_deinit(struct pprof *pprof)
{
	pprof_encoder_deinit(&pprof->encoder);
	pprof_rows_deinit(&pprof->thinned);
	pprof_rows_deinit(&pprof->rows);
	hashmap_deinit(&pprof->mispredictions);
	hashmap_deinit(&pprof->mappings);
	stack_profile_deinit(&pprof->stacks);
}

static void keep_first_event(const struct evsel **kept, const struct evsel *event)
{
	if (!*kept || event->index < (*kept)->index)
		*kept = event;
}

static int add_branch(struct pprof *pprof, const struct record *record, const struct branch *branch,
                      uint32_t labels)
{
	struct stack_profile *stacks = &pprof->stacks;
	uint32_t location = 0;

	if (branch->from == 0 && branch->to == 0) {
		pprof->empty_branches += record->sample.count;
		return 0;
	}
	if (branch->mispredicted || branch->predicted)
		keep_first_event(&pprof->prediction_event, record->event);
	if (!branch->mispredicted)
		return 0;

	const struct dso_offset from =
		maps_resolve(stacks->maps, record->pid, branch->from, CPUMODE_ANY);

	if (symbolizer_add(stacks->symbolizer, from, &location) < 0)
		return -ENOMEM;

	struct misprediction *entry = hashmap_ensure(&pprof->mispredictions, location, labels);

	if (!entry)
		return -ENOMEM;
	entry->count += record->sample.count;
	entry->events += record->sample.period;
	return 0;
}

static int add_mispredictions(struct pprof *pprof, const struct record *record, uint32_t labels)
{
	if (!evsel_has_branch_stack(record->event))
		return 0;
	for (size_t i = 0; i < record->sample.n_branches; i++) {
		const struct branch branch = record_branch(record, i);

		if (add_branch(pprof, record, &branch, labels) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int on_record(struct stack_profile *stacks, const struct record *record, uint32_t labels)
{
	struct pprof *pprof = (struct pprof *)stacks;

	if (record->type == RECORD_BRANCH_SUM)
		return add_branch(pprof, record, &record->sample.kept->branches.branch, labels);
	if (record->type != PERF_RECORD_SAMPLE)
		return pprof_locations_add_mmap(&pprof->mappings, stacks->maps, record);
	return add_mispredictions(pprof, record, labels);
}

static void put_type(struct pprof_encoder *encoder, uint32_t field, const char *type,
                     const char *unit)
{
	protobuf_number(&encoder->message, VALUE_TYPE_TYPE, pprof_encoder_string(encoder, type));
	protobuf_number(&encoder->message, VALUE_TYPE_UNIT, pprof_encoder_string(encoder, unit));
	protobuf_move(&encoder->profile, field, &encoder->message);
}

static const char *unit_of(const struct evsel *event)
{
	return evsel_is_clock(event) ? "nanoseconds" : "count";
}

/*
 * Adds the name of an event's sample type, such as "cycles_u" for "cycles:u". Pyroscope rejects a
 * type with a dash, and Parca's queries put the type between colons in a Prometheus metric name. So
 * the name has only letters, digits and underscores, and differs from all earlier names.
 */
static int add_type_name(struct text_list *names, const struct evsel *event)
{
	_cleanup_(buffer_deinit) struct buffer name = {};
	bool after_gap = false;

	for (const char *p = event->name; *p != '\0'; p++) {
		const bool is_kept = isascii(*p) && (isalnum(*p) || *p == '_');

		/* pprof would read a number as the index of a type. */
		if (is_kept && name.length == 0 && isdigit(*p))
			buffer_puts(&name, "event_");
		else if (is_kept && name.length > 0 && after_gap)
			buffer_putc(&name, '_');
		if (is_kept)
			buffer_putc(&name, *p);
		after_gap = !is_kept;
	}
	if (name.length == 0)
		buffer_puts(&name, "event");
	while (!name.failed && text_list_contains(names, buffer_text(&name)))
		buffer_printf(&name, "_%zu", event->index + 1);
	return name.failed ? -ENOMEM : text_list_add(names, "%s", buffer_text(&name));
}

static int put_types(struct pprof *pprof)
{
	static const char *const fixed[] = { "samples", "latency", "mispredictions",
		                             "weighted_mispredictions" };
	_cleanup_(text_list_deinit) struct text_list names = {};
	struct pprof_encoder *encoder = &pprof->encoder;
	const struct export_input *input = pprof->input;
	const size_t default_event = export_input_default_event(input);

	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		if (text_list_add(&names, "%s", fixed[i]) < 0)
			return -ENOMEM;

	/*
	 * If "samples" has the unit "count", Parca multiplies it by the period, which is right only
	 * for one event.
	 */
	put_type(encoder, PROFILE_SAMPLE_TYPE, "samples",
	         input->stats.count > 1 ? "sample" : "count");
	for (size_t i = 0; i < input->source.n_events; i++) {
		const struct evsel *event = input->source.events[i];
		const struct event_stats stats = export_input_stats(input, i);

		if (stats.samples == 0)
			continue;
		if (add_type_name(&names, event) < 0)
			return -ENOMEM;

		const char *name = names.items[names.count - 1];

		put_type(encoder, PROFILE_SAMPLE_TYPE, name, unit_of(event));
		if (i != default_event)
			continue;
		put_type(encoder, PROFILE_PERIOD_TYPE, name, unit_of(event));
		protobuf_number(&encoder->profile, PROFILE_PERIOD, stats.events / stats.samples);
		protobuf_number(&encoder->profile, PROFILE_DEFAULT_SAMPLE_TYPE,
		                pprof_encoder_string(encoder, name));
	}
	if (pprof->latency_event)
		put_type(encoder, PROFILE_SAMPLE_TYPE, "latency", "cycles");
	if (pprof->prediction_event) {
		put_type(encoder, PROFILE_SAMPLE_TYPE, "mispredictions", "count");
		put_type(encoder, PROFILE_SAMPLE_TYPE, "weighted_mispredictions", "count");
	}
	return 0;
}

static const struct evsel *event_of(const struct pprof *pprof, uint32_t labels)
{
	return stack_profile_labels(&pprof->stacks, labels)->event;
}

static void find_latency_event(struct pprof *pprof)
{
	for (size_t i = 0; i < pprof->stacks.sums.count; i++) {
		const struct stack_sum *sum = hashmap_at(&pprof->stacks.sums, i);

		if (sum->latency > 0)
			keep_first_event(&pprof->latency_event, event_of(pprof, sum->labels));
	}
}

static int note_left_out(struct record_source *source, const char *type, const struct evsel *chosen,
                         const struct evsel *event)
{
	if (!chosen || evsel_counts_same(chosen, event))
		return 0;
	return record_source_note(source,
	                          "The type %s is of %s, and leaves out %s; --event picks it.",
	                          type, chosen->name, event->name);
}

static int add_notes(const struct pprof *pprof, struct record_source *source)
{
	int r = sample_warnings_note_empty_branches(pprof->empty_branches, source);

	if (r >= 0 && pprof->latency_event && evsel_is_ibs(source, pprof->latency_event))
		r = record_source_note(source, "IBS tells the latency only of loads that miss L1.");
	for (size_t i = 0; r >= 0 && i < pprof->stacks.sums.count; i++) {
		const struct stack_sum *sum = hashmap_at(&pprof->stacks.sums, i);

		if (sum->latency > 0)
			r = note_left_out(source, "latency", pprof->latency_event,
			                  event_of(pprof, sum->labels));
	}
	for (size_t i = 0; r >= 0 && i < pprof->mispredictions.count; i++) {
		const struct misprediction *entry = hashmap_at(&pprof->mispredictions, i);

		r = note_left_out(source, "weighted_mispredictions", pprof->prediction_event,
		                  event_of(pprof, (uint32_t)entry->key.b));
	}
	return r;
}

static void put_comment(struct pprof_encoder *encoder, const char *text)
{
	protobuf_number(&encoder->profile, PROFILE_COMMENT, pprof_encoder_string(encoder, text));
}

static void put_metadata(struct pprof *pprof)
{
	struct pprof_encoder *encoder = &pprof->encoder;
	const struct export_input *input = pprof->input;
	const struct time_span window = export_input_window(input);
	_cleanup_(buffer_deinit) struct buffer whole = {};
	char lost[64];

	if (input->options->has_realtime)
		protobuf_number(&encoder->profile, PROFILE_TIME,
		                window.from_ns + (uint64_t)input->options->realtime_offset_ns);
	/*
	 * Parca divides by the duration, so it must include the idle time before and after the
	 * samples.
	 */
	protobuf_number(&encoder->profile, PROFILE_DURATION, window.to_ns - window.from_ns);

	snprintf(lost, sizeof(lost), "%" PRIu64 " %s lost.", input->lost,
	         input->lost == 1 ? "sample was" : "samples were");
	put_comment(encoder, input->lost > 0 ? lost : NULL);
	put_comment(encoder, input->source.hides_lost ? "Some samples may have been lost." : NULL);
	put_comment(encoder, input->source.damage);
	if (unwinding_total(&input->unwinding) > 0 && !unwinding_is_low(&input->unwinding)) {
		unwinding_describe(&input->unwinding, &whole);
		buffer_putc(&whole, '.');
		put_comment(encoder, buffer_text(&whole));
	}
	for (size_t i = 0; i < input->source.notes.count; i++)
		put_comment(encoder, input->source.notes.items[i]);
}

static void put_label(struct pprof *pprof, const char *key, const char *value)
{
	_cleanup_(buffer_deinit) struct buffer fitted = {};
	struct pprof_encoder *encoder = &pprof->encoder;

	if (!value || *value == '\0')
		return;
	if (pprof->input->options->is_bounded) {
		pprof_limits_fit_label(&fitted, value);
		encoder->message.failed |= fitted.failed;
		value = buffer_text(&fitted);
	}
	protobuf_number(&encoder->submessage, LABEL_KEY, pprof_encoder_string(encoder, key));
	protobuf_number(&encoder->submessage, LABEL_STRING, pprof_encoder_string(encoder, value));
	protobuf_move(&encoder->message, SAMPLE_LABEL, &encoder->submessage);
}

static void put_location(struct pprof_encoder *encoder, uint32_t location, bool *is_used)
{
	varint_put(&encoder->submessage, location + 1);
	is_used[location] = true;
}

static void put_stack(struct pprof *pprof, uint32_t leaf, bool *is_used)
{
	const struct call_tree *tree = &pprof->stacks.tree;
	size_t room = pprof->input->options->is_bounded ? PPROF_DEPTH_MAX : SIZE_MAX;
	uint32_t node = leaf;

	for (; node != CALL_NODE_NONE && room > 0; room--) {
		put_location(&pprof->encoder, call_tree_node(tree, node)->location, is_used);
		node = call_tree_node(tree, node)->parent;
	}
	pprof->has_cut_stacks |= node != CALL_NODE_NONE;
}

/* The values are in the order of put_types(). They are signed, so they saturate at INT64_MAX. */
static void put_values(struct pprof *pprof, const struct pprof_row *row)
{
	const struct pprof_row none = {};
	const struct pprof_row *sampled = row->is_misprediction ? &none : row;
	const struct pprof_row *mispredicted = row->is_misprediction ? row : &none;
	const struct evsel *event = event_of(pprof, row->labels);
	struct buffer *values = &pprof->encoder.submessage;

	varint_put(values, sampled->count);
	for (size_t i = 0; i < pprof->input->source.n_events; i++)
		if (export_input_stats(pprof->input, i).samples > 0)
			varint_put(values, i == event->index ? MIN(sampled->events, INT64_MAX) : 0);
	if (pprof->latency_event) {
		const double latency =
			evsel_counts_same(event, pprof->latency_event) ? sampled->latency : 0;

		varint_put(values, latency < 0x1p63 ? (uint64_t)latency : INT64_MAX);
	}
	if (pprof->prediction_event) {
		varint_put(values, mispredicted->count);
		varint_put(values, evsel_counts_same(event, pprof->prediction_event)
		                           ? MIN(mispredicted->events, INT64_MAX)
		                           : 0);
	}
	protobuf_move(&pprof->encoder.message, SAMPLE_VALUES, values);
}

/* Marks the locations that the row refers to in is_used. */
static int write_sample(struct pprof *pprof, const struct pprof_row *row, bool *is_used,
                        struct pmud_error *error)
{
	const struct stack_labels *labels = stack_profile_labels(&pprof->stacks, row->labels);
	struct pprof_encoder *encoder = &pprof->encoder;

	if (row->is_misprediction)
		put_location(encoder, row->place, is_used);
	else
		put_stack(pprof, row->place, is_used);
	protobuf_move(&encoder->message, SAMPLE_LOCATIONS, &encoder->submessage);
	put_values(pprof, row);
	put_label(pprof, "cgroup", labels->cgroup);
	for (size_t i = 0; i < NAME_IMAGE; i++)
		put_label(pprof, container_name_keys[i], labels->names.of[i]);
	put_label(pprof, "comm", labels->comm);
	put_label(pprof, "event", labels->event->name);
	put_label(pprof, "wait", labels->wait);
	return pprof_encoder_write(encoder, PROFILE_SAMPLE, error);
}

static int list_rows(struct pprof *pprof)
{
	const struct hashmap *sums = &pprof->stacks.sums;
	struct pprof_row *row = calloc(sums->count + pprof->mispredictions.count + 1, sizeof(*row));

	if (!row)
		return -ENOMEM;
	pprof->rows = (struct pprof_rows){ row, sums->count + pprof->mispredictions.count };
	for (size_t i = 0; i < sums->count; i++) {
		const struct stack_sum *sum = hashmap_at(sums, i);

		*row++ = (struct pprof_row){ .event = (uint32_t)event_of(pprof, sum->labels)->index,
			                     .labels = sum->labels,
			                     .place = sum->leaf,
			                     .count = sum->samples,
			                     .events = sum->events,
			                     .latency = sum->latency };
	}
	for (size_t i = 0; i < pprof->mispredictions.count; i++) {
		const struct misprediction *entry = hashmap_at(&pprof->mispredictions, i);
		const uint32_t labels = (uint32_t)entry->key.b;

		*row++ = (struct pprof_row){ .event = (uint32_t)event_of(pprof, labels)->index,
			                     .is_misprediction = true,
			                     .labels = labels,
			                     .place = (uint32_t)entry->key.a,
			                     .count = entry->count,
			                     .events = entry->events };
	}
	return 0;
}

static const struct pprof_rows *rows_to_write(const struct pprof *pprof)
{
	return pprof->thinned.count > 0 ? &pprof->thinned : &pprof->rows;
}

/* Without an output, this only sets the encoder's size. */
static int encode(struct pprof *pprof, struct export_output *output, struct pmud_error *error)
{
	const struct symbolizer *symbolizer = pprof->stacks.symbolizer;
	const struct pprof_rows *rows = rows_to_write(pprof);
	_cleanup_free_ bool *is_used = calloc(symbolizer_n_locations(symbolizer) + 1, sizeof(bool));
	int r = 0;

	pprof_encoder_deinit(&pprof->encoder);
	if (pprof_encoder_init(&pprof->encoder, output) < 0 || !is_used || put_types(pprof) < 0)
		return error_oom(error);
	put_metadata(pprof);
	for (size_t i = 0; r == 0 && i < rows->count; i++)
		r = write_sample(pprof, &rows->items[i], is_used, error);
	if (r == 0)
		r = pprof_locations_write(&pprof->mappings, symbolizer, is_used, &pprof->encoder,
		                          error);
	if (r == 0)
		pprof_encoder_finish(&pprof->encoder);
	return r;
}

static int note_fitting(const struct pprof *pprof, struct record_source *source)
{
	int r = 0;

	if (pprof->thinned.count > 0)
		r = record_source_note(
			source,
			"%zu stacks were thinned to %zu to fit the receiver's limits. "
			"Totals are exact, and rare stacks are estimates.",
			pprof->rows.count, pprof->thinned.count);
	if (r >= 0 && pprof->has_cut_stacks)
		r = record_source_note(source, "Stacks have only their innermost %d frames.",
		                       PPROF_DEPTH_MAX);
	return r;
}

/* Thins the rows until the profile is within the limits on samples and on size. */
static int fit(struct pprof *pprof, struct record_source *source, struct pmud_error *error)
{
	const size_t size_max = PPROF_SIZE_MAX - LATE_NOTES_SIZE;
	const uint64_t seed = export_input_window(pprof->input).to_ns;
	size_t rows_max = PPROF_SAMPLES_MAX;

	for (;;) {
		if (pprof->rows.count > rows_max &&
		    pprof_rows_thin(&pprof->rows, rows_max, seed, &pprof->thinned) < 0)
			return error_oom(error);

		const int r = encode(pprof, NULL, error);

		if (r < 0)
			return r;
		if (pprof->encoder.size <= size_max || rows_max < ROWS_MIN)
			return note_fitting(pprof, source) < 0 ? error_oom(error) : 0;
		/* Rows share locations, so the size falls more slowly than their number. */
		rows_max = MIN(rows_max, rows_to_write(pprof)->count);
		rows_max = (size_t)((uint64_t)rows_max * size_max / pprof->encoder.size * 9 / 10);
	}
}

static int write_pprof(struct export_input *input, struct export_output *output,
                       struct pmud_error *error)
{
	_cleanup_(pprof_deinit) struct pprof pprof = {
		.stacks.on_record = on_record,
		.mappings = HASHMAP_OF(struct pprof_mapping),
		.mispredictions = HASHMAP_OF(struct misprediction),
		.input = input,
	};
	int r = stack_profile_collect(&pprof.stacks, input, true, error);

	if (r < 0)
		return r;
	find_latency_event(&pprof);
	if (add_notes(&pprof, &input->source) < 0 || list_rows(&pprof) < 0)
		return error_oom(error);
	if (input->options->is_bounded)
		r = fit(&pprof, &input->source, error);
	return r < 0 ? r : encode(&pprof, output, error);
}

const struct export_format pprof_format = {
	.name = "pprof",
	.kind = SAMPLE_ANY,
	.is_private = true,
	.write = write_pprof,
};
