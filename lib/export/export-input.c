#include "lib/export/export-input.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/codec/data-src.h"

enum {
	PROGRESS_INTERVAL_MS = 200,
	/* Between looks at the clock. */
	PROGRESS_SAMPLES = 1024
};

struct pass {
	struct export_input *input;
	record_consumer consumer;
	void *context;
};

static int open_file(struct record_source *source, const struct dso *file)
{
	struct record_source *whole = ((struct export_input *)source)->whole;

	return whole->open_file(whole, file);
}

static int replay(struct record_source *source, record_consumer consumer, void *context,
                  struct pmud_error *error);

/* A source's description is complete only after a replay. */
static void copy_description(struct export_input *input)
{
	const struct text_list notes = input->source.notes;

	input->source = *input->whole;
	input->source.replay = replay;
	input->source.open_file = input->whole->open_file ? open_file : NULL;
	input->source.notes = notes;
}

static int tell_progress(struct export_input *input, struct pmud_error *error)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (now_ns < input->next_progress_ns)
		return 0;
	input->next_progress_ns = now_ns + PROGRESS_INTERVAL_MS * NS_PER_MS;
	return input->output->report_progress(input->output, &input->progress, error);
}

/* perf stamps what it makes up with 0, and its off-CPU samples with times just before the end. */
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

static int take_census(struct export_input *input, const struct record *record)
{
	struct event_stats *count = hashmap_ensure(&input->counts, record->event->index, 0);

	if (!count)
		return -ENOMEM;
	count->samples++;
	count->events += record->sample.period;
	if (!count->has_memory && (record->fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC)))
		count->has_memory = record->sample.address != 0 ||
		                    data_src_classify(record->sample.data_src).operation !=
		                            MEMORY_OPERATION_UNKNOWN;
	extend_span(&input->sampled, record->time_ns);
	sample_warnings_add(&input->warnings, record, is_mapped(input, record));
	input->used = ++input->samples;
	return 0;
}

/* Returns whether the sample is to be given, or -ENOMEM. */
static int admit(struct export_input *input, const struct record *sample, struct pmud_error *error)
{
	const int r = evsel_filter_add(&input->choice, sample->event);

	if (r == EVSEL_REJECTED)
		return false;
	if (r < 0 || (input->progress.pass == 1 && take_census(input, sample) < 0))
		return error_oom(error);
	return !input->wants || input->wants(sample->event, input->wants_context);
}

/* As in reports and in perf, it stands for one sample of each member that has moved. */
static int take_group(const struct pass *pass, const struct record *record,
                      struct pmud_error *error)
{
	struct export_input *input = pass->input;
	struct record member = *record;
	bool is_admitted = !input->choice.name;

	member.sample.n_counters = 0;
	for (size_t i = 0; i < record->sample.n_counters; i++) {
		member.event = record->sample.counters[i].event;
		member.sample.period = record->sample.counters[i].change;

		int r = member.sample.period > 0 ? admit(input, &member, error) : 0;

		is_admitted |= r > 0;
		if (r > 0 && !input->keeps_groups)
			r = pass->consumer(pass->context, &member, error);
		if (r < 0)
			return r;
	}
	return input->keeps_groups && is_admitted ? pass->consumer(pass->context, record, error)
	                                          : 0;
}

/* The first replay shows it every record. */
static int observe(struct export_input *input, const struct record *record)
{
	if (record_is_known(record))
		extend_span(&input->recorded, record->time_ns);
	if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
		input->lost += record->lost;
	input->warnings.throttles += record->type == PERF_RECORD_THROTTLE;
	return input->maps ? maps_update(input->maps, record) : 0;
}

static int take_record(void *context, const struct record *record, struct pmud_error *error)
{
	const struct pass *pass = context;
	struct export_input *input = pass->input;

	if (input->progress.pass == 1 && observe(input, record) < 0)
		return error_oom(error);
	if (record->type != PERF_RECORD_SAMPLE)
		return pass->consumer(pass->context, record, error);

	int r = input->progress.samples % PROGRESS_SAMPLES == 0 ? tell_progress(input, error) : 0;

	if (r < 0)
		return r;
	input->progress.samples++;
	if (record->sample.n_counters > 0)
		return take_group(pass, record, error);
	r = admit(input, record, error);
	return r > 0 ? pass->consumer(pass->context, record, error) : r;
}

static int offer_to_choice(void *context, const struct record *record, struct pmud_error *error)
{
	const struct record_sample *sample = &record->sample;
	struct evsel_filter *choice = context;

	if (record->type != PERF_RECORD_SAMPLE)
		return 0;

	int r = sample->n_counters == 0 ? evsel_filter_add(choice, record->event) : 0;

	for (size_t i = 0; r >= 0 && i < sample->n_counters; i++)
		if (sample->counters[i].change > 0)
			r = evsel_filter_add(choice, sample->counters[i].event);
	return r < 0 ? error_oom(error) : 0;
}

/* A format cannot take back a sample, so the choice of events is settled before it gets one. */
static int prepare(struct export_input *input, struct pmud_error *error)
{
	if (input->whole->is_live && maps_new(&input->maps) < 0)
		return error_oom(error);
	if (!evsel_filter_may_restart(&input->choice))
		return 0;
	return input->whole->replay(input->whole, offer_to_choice, &input->choice, error);
}

static int add_notes(struct export_input *input)
{
	struct record_source *source = &input->source;

	for (size_t i = 0; i < source->n_events; i++) {
		const struct evsel *event = source->events[i];

		if (event->fallback && evsel_filter_accepts(&input->choice, event) &&
		    record_source_note(source, "%s: %s", event->name, event->fallback) < 0)
			return -ENOMEM;
	}
	return evsel_filter_note(&input->choice, source) < 0
	               ? -ENOMEM
	               : sample_warnings_note(&input->warnings, source);
}

static int replay(struct record_source *source, record_consumer consumer, void *context,
                  struct pmud_error *error)
{
	struct export_input *input = (struct export_input *)source;
	struct pass pass = { input, consumer, context };
	int r = input->progress.pass == 0 ? prepare(input, error) : 0;

	if (r < 0)
		return r;
	input->progress.pass++;
	input->progress.samples = 0;
	r = input->whole->replay(input->whole, take_record, &pass, error);
	maps_free(TAKE(input->maps));
	copy_description(input);
	if (r < 0)
		return r;
	if (input->progress.pass == 1) {
		input->progress.total = input->progress.samples;
		input->lost += input->whole->lost;
		if (add_notes(input) < 0)
			return error_oom(error);
	} else if (input->progress.samples != input->progress.total) {
		return error_set(error, -ESTALE, "%s changed while it was being read",
		                 source->name);
	}
	for (size_t i = 0; i < input->whole->notes.count; i++)
		if (record_source_note(source, "%s", input->whole->notes.items[i]) < 0)
			return error_oom(error);
	return 0;
}

void export_input_init(struct export_input *input, struct record_source *whole,
                       enum sample_kind kind, const char *event, struct export_output *output)
{
	*input = (struct export_input){
		.whole = whole,
		.output = output,
		.counts = HASHMAP_OF(struct event_stats),
	};
	evsel_filter_init(&input->choice, whole, kind, event);
	copy_description(input);
}

void export_input_deinit(struct export_input *input)
{
	evsel_filter_deinit(&input->choice);
	hashmap_deinit(&input->counts);
	maps_free(input->maps);
	text_list_deinit(&input->source.notes);
}

static int explain_empty(const struct export_input *input, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer events = {};
	const struct record_source *source = &input->source;

	for (size_t i = 0; i < source->n_events; i++)
		buffer_printf(&events, "%s%s", i > 0 ? ", " : "", source->events[i]->name);
	if (input->choice.name && input->progress.total > 0)
		return error_set(error, -ENODATA,
		                 "%s has no samples of an event '%s'; its events are: %s",
		                 source->name, input->choice.name, buffer_text(&events));
	if (input->progress.total > 0)
		return error_set(error, -ENODATA, "%s has no samples in which a counter moved",
		                 source->name);
	if (source->damage)
		return error_set(error, -ENODATA, "%s has no whole sample: %s", source->name,
		                 source->damage);
	/* A ring serves every cgroup, so what it lost may have been another's. */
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
	const struct event_stats *count = hashmap_get(&input->counts, event_index, 0);

	return count ? *count : (struct event_stats){};
}

size_t export_input_default_event(const struct export_input *input)
{
	size_t default_event = 0;
	uint64_t best = 0;

	for (size_t i = 0; i < input->source.n_events; i++) {
		const struct event_stats count = export_input_stats(input, i);
		const bool is_plain =
			!count.has_memory && !evsel_has_branch_stack(input->source.events[i]);
		const uint64_t score = count.samples == 0 ? 0 : 1 + (is_plain ? count.samples : 0);

		if (score > best) {
			best = score;
			default_event = i;
		}
	}
	return default_event;
}
