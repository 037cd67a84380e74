#include "lib/export/export-input.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/codec/data-src.h"

enum {
	PROGRESS_INTERVAL_MS = 200,
	/* The clock is read once in this many samples. */
	PROGRESS_SAMPLES = 1024
};

struct export_pass {
	struct export_input *input;
	record_consumer consumer;
	void *context;
};

static int open_file(struct record_source *source, const struct dso *dso)
{
	struct record_source *unfiltered = ((struct export_input *)source)->unfiltered;

	return unfiltered->open_file(unfiltered, dso);
}

static int replay(struct record_source *source, record_consumer consumer, void *context,
                  struct pmud_error *error);

/* A source's metadata is complete only after a replay, so it is copied again after each. */
static void copy_metadata(struct export_input *input)
{
	const struct text_list notes = input->source.notes;

	input->source = *input->unfiltered;
	input->source.replay = replay;
	input->source.open_file = input->unfiltered->open_file ? open_file : NULL;
	input->source.notes = notes;
}

static int report_progress(struct export_input *input, struct pmud_error *error)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (now_ns < input->next_progress_ns)
		return 0;
	input->next_progress_ns = now_ns + PROGRESS_INTERVAL_MS * NS_PER_MS;
	return input->output->report_progress(input->output, &input->progress, error);
}

/*
 * Ignores the timestamps that perf invents: 0 for synthesized records, and values near the maximum
 * for off-CPU samples.
 */
static void extend_span(struct time_span *span, uint64_t time_ns)
{
	if (time_ns == 0 || time_ns > INT64_MAX)
		return;
	span->from_ns = span->to_ns == 0 ? time_ns : MIN(span->from_ns, time_ns);
	span->to_ns = MAX(span->to_ns, time_ns);
}

static bool is_mapped(struct export_input *input, const struct record *sample)
{
	return !input->maps ||
	       maps_find(input->maps, sample->pid, sample->sample.ip, record_cpumode(sample));
}

static int count_sample(struct export_input *input, const struct record *record)
{
	struct event_stats *stats = hashmap_ensure(&input->stats, record->event->index, 0);

	if (!stats)
		return -ENOMEM;
	stats->samples += record->sample.count;
	stats->events += record->sample.period;
	if (!stats->has_memory && (record->fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC)))
		stats->has_memory = record_has_data(&record->sample) ||
		                    data_src_classify(record->sample.data_src).operation !=
		                            MEMORY_OPERATION_UNKNOWN;
	extend_span(&input->sampled, record->time_ns);
	sample_warnings_add(&input->warnings, record, is_mapped(input, record));
	input->samples += record->sample.count;
	input->exported_samples += record->sample.count;
	return 0;
}

static bool is_selected(const struct export_input *input, const struct evsel *event)
{
	return !input->is_selected || input->is_selected(event, input->selection_context);
}

/* Returns 1 if the consumer is to get the sample, 0 if not, or -ENOMEM. */
static int filter_sample(struct export_input *input, const struct record *sample,
                         struct pmud_error *error)
{
	const int r = evsel_filter_add(&input->filter, sample->event);

	if (r == EVSEL_REJECTED)
		return false;
	if (r < 0 || (input->progress.pass == 1 && count_sample(input, sample) < 0))
		return error_oom(error);
	return is_selected(input, sample->event);
}

/*
 * As in reports and in perf, a group read counts as one sample for each member whose value has
 * changed.
 */
static int process_group_sample(const struct export_pass *pass, const struct record *record,
                                struct pmud_error *error)
{
	struct export_input *input = pass->input;
	struct record member = *record;
	bool is_accepted = !input->filter.name;

	member.sample.n_counters = 0;
	for (size_t i = 0; i < record->sample.n_counters; i++) {
		member.event = record->sample.counters[i].event;
		member.sample.period = record->sample.counters[i].change;

		int r = member.sample.period > 0 ? filter_sample(input, &member, error) : 0;

		if (r > 0)
			is_accepted = true;
		if (r > 0 && !input->keeps_groups)
			r = pass->consumer(pass->context, &member, error);
		if (r < 0)
			return r;
	}
	return input->keeps_groups && is_accepted ? pass->consumer(pass->context, record, error)
	                                          : 0;
}

/* Called for every record of the first replay. */
static int count_record(struct export_input *input, const struct record *record)
{
	if (record_is_known(record))
		extend_span(&input->recorded, record->time_ns);
	if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
		input->lost += record->lost;
	input->warnings.throttles += record->type == PERF_RECORD_THROTTLE;
	return input->maps ? maps_update(input->maps, record) : 0;
}

static int process_record(void *context, const struct record *record, struct pmud_error *error)
{
	const struct export_pass *pass = context;
	struct export_input *input = pass->input;

	if (input->progress.pass == 1 && count_record(input, record) < 0)
		return error_oom(error);
	if (record->type == RECORD_BRANCH_SUM &&
	    !(evsel_filter_accepts(&input->filter, record->event) &&
	      is_selected(input, record->event)))
		return 0;
	if (record->type != PERF_RECORD_SAMPLE)
		return pass->consumer(pass->context, record, error);

	int r = input->progress.samples % PROGRESS_SAMPLES == 0 ? report_progress(input, error) : 0;

	if (r < 0)
		return r;
	input->progress.samples++;
	if (record->sample.n_counters > 0)
		return process_group_sample(pass, record, error);
	r = filter_sample(input, record, error);
	return r > 0 ? pass->consumer(pass->context, record, error) : r;
}

static int add_to_filter(void *context, const struct record *record, struct pmud_error *error)
{
	const struct record_sample *sample = &record->sample;
	struct evsel_filter *filter = context;

	if (record->type != PERF_RECORD_SAMPLE)
		return 0;

	int r = sample->n_counters == 0 ? evsel_filter_add(filter, record->event) : 0;

	for (size_t i = 0; r >= 0 && i < sample->n_counters; i++)
		if (sample->counters[i].change > 0)
			r = evsel_filter_add(filter, sample->counters[i].event);
	return r < 0 ? error_oom(error) : 0;
}

/*
 * The filter may switch to a better event partway through a replay, but a format cannot take back a
 * sample that it has received. So if that can happen, an extra replay settles the choice of event
 * first.
 */
static int prepare_first_pass(struct export_input *input, struct pmud_error *error)
{
	if (input->unfiltered->is_live && maps_new(&input->maps) < 0)
		return error_oom(error);
	if (!evsel_filter_may_restart(&input->filter))
		return 0;
	return input->unfiltered->replay(input->unfiltered, add_to_filter, &input->filter, error);
}

static int add_notes(struct export_input *input)
{
	struct record_source *source = &input->source;

	for (size_t i = 0; i < source->n_events; i++) {
		const struct evsel *event = source->events[i];

		if (event->fallback && evsel_filter_accepts(&input->filter, event) &&
		    record_source_note(source, "%s: %s", event->name, event->fallback) < 0)
			return -ENOMEM;
	}
	if (evsel_filter_note(&input->filter, source) < 0)
		return -ENOMEM;
	return sample_warnings_note(&input->warnings, source);
}

static int replay(struct record_source *source, record_consumer consumer, void *context,
                  struct pmud_error *error)
{
	struct export_input *input = (struct export_input *)source;
	struct export_pass pass = { input, consumer, context };
	int r = input->progress.pass == 0 ? prepare_first_pass(input, error) : 0;

	if (r < 0)
		return r;
	input->progress.pass++;
	input->progress.samples = 0;
	r = input->unfiltered->replay(input->unfiltered, process_record, &pass, error);
	maps_free(TAKE(input->maps));
	copy_metadata(input);
	if (r < 0)
		return r;
	if (input->progress.pass == 1) {
		input->progress.total = input->progress.samples;
		input->lost += input->unfiltered->lost;
		if (add_notes(input) < 0)
			return error_oom(error);
	} else if (input->progress.samples != input->progress.total) {
		return error_set(error, -ESTALE, "%s changed while it was being read",
		                 source->name);
	}
	for (size_t i = 0; i < input->unfiltered->notes.count; i++)
		if (record_source_note(source, "%s", input->unfiltered->notes.items[i]) < 0)
			return error_oom(error);
	return 0;
}

void export_input_init(struct export_input *input, struct record_source *unfiltered,
                       enum sample_kind kind, const struct export_options *options,
                       struct export_output *output)
{
	*input = (struct export_input){
		.unfiltered = unfiltered,
		.options = options,
		.output = output,
		.stats = HASHMAP_OF(struct event_stats),
	};
	evsel_filter_init(&input->filter, unfiltered, kind, options->event);
	copy_metadata(input);
}

void export_input_deinit(struct export_input *input)
{
	evsel_filter_deinit(&input->filter);
	hashmap_deinit(&input->stats);
	maps_free(input->maps);
	text_list_deinit(&input->source.notes);
}

static int explain_empty(const struct export_input *input, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer events = {};
	const struct record_source *source = &input->source;

	for (size_t i = 0; i < source->n_events; i++)
		buffer_printf(&events, "%s%s", i > 0 ? ", " : "", source->events[i]->name);
	if (input->filter.name && input->progress.total > 0)
		return error_set(error, -ENODATA,
		                 "%s has no samples of an event '%s'; its events are: %s",
		                 source->name, input->filter.name, buffer_text(&events));
	if (input->progress.total > 0)
		return error_set(error, -ENODATA, "%s has no samples in which a counter moved",
		                 source->name);
	if (source->damage)
		return error_set(error, -ENODATA, "%s has no whole sample: %s", source->name,
		                 source->damage);
	/* A ring buffer serves every cgroup, so the lost samples may have been another cgroup's. */
	if (source->is_live)
		return error_set(error, -ENODATA, "%s has no samples in that time%s", source->name,
		                 input->lost > 0 ? ", in which some of the host's were lost" : "");
	if (input->lost > 0)
		return error_set(error, -ENODATA, "%s has no samples: all were lost", source->name);
	return error_set(error, -ENODATA, "%s has no samples: none was taken of %s", source->name,
	                 events.length > 0 ? buffer_text(&events) : "any event");
}

int export_input_replay(struct export_input *input, record_consumer consumer, void *context,
                        struct pmud_error *error)
{
	const int r = replay(&input->source, consumer, context, error);

	return r == 0 && input->samples == 0 ? explain_empty(input, error) : r;
}

struct event_stats export_input_stats(const struct export_input *input, size_t event_index)
{
	const struct event_stats *stats = hashmap_get(&input->stats, event_index, 0);

	return stats ? *stats : (struct event_stats){};
}

size_t export_input_default_event(const struct export_input *input)
{
	size_t default_event = 0;
	uint64_t best = 0;

	for (size_t i = 0; i < input->source.n_events; i++) {
		const struct event_stats stats = export_input_stats(input, i);
		const struct evsel *event = input->source.events[i];
		const bool is_plain = !stats.has_memory && !evsel_has_branch_stack(event) &&
		                      !evsel_is_offcpu(event);
		const uint64_t score = is_plain ? 1 + stats.samples : 1;

		if (stats.samples > 0 && score > best) {
			best = score;
			default_event = i;
		}
	}
	return default_event;
}
