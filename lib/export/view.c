#include "lib/export/view.h"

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
	struct view *view;
	record_consumer consumer;
	void *context;
};

static int open_file(struct record_source *source, const struct dso *file)
{
	struct record_source *whole = ((struct view *)source)->whole;

	return whole->open_file(whole, file);
}

static int replay(struct record_source *source, record_consumer consumer, void *context,
                  struct pmud_error *error);

/* A source's description is complete only after a replay. */
static void copy_description(struct view *view)
{
	const struct text_list notes = view->source.notes;

	view->source = *view->whole;
	view->source.replay = replay;
	view->source.open_file = view->whole->open_file ? open_file : NULL;
	view->source.notes = notes;
}

static int tell_progress(struct view *view, struct pmud_error *error)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (now_ns < view->next_progress_ns)
		return 0;
	view->next_progress_ns = now_ns + PROGRESS_INTERVAL_MS * NS_PER_MS;
	return view->sink->advance(view->sink, &view->progress, error);
}

/* perf stamps what it makes up with 0, and its off-CPU samples with times just before the end. */
static void extend_span(struct time_span *span, uint64_t time_ns)
{
	if (time_ns == 0 || time_ns > INT64_MAX)
		return;
	span->from_ns = span->to_ns == 0 ? time_ns : MIN(span->from_ns, time_ns);
	span->to_ns = MAX(span->to_ns, time_ns);
}

static bool is_mapped(struct view *view, const struct record *sample)
{
	return !view->maps ||
	       maps_find(view->maps, sample->pid, sample->sample.ip, record_cpumode(sample));
}

static int take_census(struct view *view, const struct record *record)
{
	struct view_count *count = hashmap_ensure(&view->counts, record->event->index, 0);

	if (!count)
		return -ENOMEM;
	count->samples++;
	count->events += record->sample.period;
	if (!count->has_memory && (record->fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC)))
		count->has_memory = record->sample.address != 0 ||
		                    data_src_classify(record->sample.data_src).operation !=
		                            MEMORY_OPERATION_UNKNOWN;
	extend_span(&view->sampled, record->time_ns);
	sample_warnings_add(&view->warnings, record, is_mapped(view, record));
	view->used = ++view->samples;
	return 0;
}

/* Returns whether the sample is to be given, or -ENOMEM. */
static int admit(struct view *view, const struct record *sample, struct pmud_error *error)
{
	const int r = evsel_filter_add(&view->choice, sample->event);

	if (r == EVSEL_REJECTED)
		return false;
	if (r < 0 || (view->progress.pass == 1 && take_census(view, sample) < 0))
		return error_oom(error);
	return !view->wants || view->wants(sample->event, view->wants_context);
}

/* As in reports and in perf, it stands for one sample of each member that has moved. */
static int take_group(const struct pass *pass, const struct record *record,
                      struct pmud_error *error)
{
	struct view *view = pass->view;
	struct record member = *record;
	bool is_admitted = !view->choice.name;

	member.sample.n_counters = 0;
	for (size_t i = 0; i < record->sample.n_counters; i++) {
		member.event = record->sample.counters[i].event;
		member.sample.period = record->sample.counters[i].change;

		int r = member.sample.period > 0 ? admit(view, &member, error) : 0;

		is_admitted |= r > 0;
		if (r > 0 && !view->keeps_groups)
			r = pass->consumer(pass->context, &member, error);
		if (r < 0)
			return r;
	}
	return view->keeps_groups && is_admitted ? pass->consumer(pass->context, record, error) : 0;
}

/* The first replay shows it every record. */
static int observe(struct view *view, const struct record *record)
{
	if (record_is_known(record))
		extend_span(&view->recorded, record->time_ns);
	if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
		view->lost += record->lost;
	view->warnings.throttles += record->type == PERF_RECORD_THROTTLE;
	return view->maps ? maps_update(view->maps, record) : 0;
}

static int take_record(void *context, const struct record *record, struct pmud_error *error)
{
	const struct pass *pass = context;
	struct view *view = pass->view;

	if (view->progress.pass == 1 && observe(view, record) < 0)
		return error_oom(error);
	if (record->type != PERF_RECORD_SAMPLE)
		return pass->consumer(pass->context, record, error);

	int r = view->progress.samples % PROGRESS_SAMPLES == 0 ? tell_progress(view, error) : 0;

	if (r < 0)
		return r;
	view->progress.samples++;
	if (record->sample.n_counters > 0)
		return take_group(pass, record, error);
	r = admit(view, record, error);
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
static int prepare(struct view *view, struct pmud_error *error)
{
	if (view->whole->is_live && maps_new(&view->maps) < 0)
		return error_oom(error);
	if (!evsel_filter_may_restart(&view->choice))
		return 0;
	return view->whole->replay(view->whole, offer_to_choice, &view->choice, error);
}

static int add_notes(struct view *view)
{
	struct record_source *source = &view->source;

	for (size_t i = 0; i < source->n_events; i++) {
		const struct evsel *event = source->events[i];

		if (event->fallback && evsel_filter_accepts(&view->choice, event) &&
		    record_source_note(source, "%s: %s", event->name, event->fallback) < 0)
			return -ENOMEM;
	}
	return evsel_filter_note(&view->choice, source) < 0
	               ? -ENOMEM
	               : sample_warnings_note(&view->warnings, source);
}

static int replay(struct record_source *source, record_consumer consumer, void *context,
                  struct pmud_error *error)
{
	struct view *view = (struct view *)source;
	struct pass pass = { view, consumer, context };
	int r = view->progress.pass == 0 ? prepare(view, error) : 0;

	if (r < 0)
		return r;
	view->progress.pass++;
	view->progress.samples = 0;
	r = view->whole->replay(view->whole, take_record, &pass, error);
	maps_free(TAKE(view->maps));
	copy_description(view);
	if (r < 0)
		return r;
	if (view->progress.pass == 1) {
		view->progress.total = view->progress.samples;
		view->lost += view->whole->lost;
		if (add_notes(view) < 0)
			return error_oom(error);
	} else if (view->progress.samples != view->progress.total) {
		return error_set(error, -ESTALE, "%s changed while it was being read",
		                 source->name);
	}
	for (size_t i = 0; i < view->whole->notes.count; i++)
		if (record_source_note(source, "%s", view->whole->notes.items[i]) < 0)
			return error_oom(error);
	return 0;
}

void view_init(struct view *view, struct record_source *whole, enum sample_kind purpose,
               const char *event, struct sink *sink)
{
	*view = (struct view){
		.whole = whole,
		.sink = sink,
		.counts = HASHMAP_OF(struct view_count),
	};
	evsel_filter_init(&view->choice, whole, purpose, event);
	copy_description(view);
}

void view_deinit(struct view *view)
{
	evsel_filter_deinit(&view->choice);
	hashmap_deinit(&view->counts);
	maps_free(view->maps);
	text_list_deinit(&view->source.notes);
}

static int explain_empty(const struct view *view, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer events = {};
	const struct record_source *source = &view->source;

	for (size_t i = 0; i < source->n_events; i++)
		buffer_printf(&events, "%s%s", i > 0 ? ", " : "", source->events[i]->name);
	if (view->choice.name && view->progress.total > 0)
		return error_set(error, -ENODATA,
		                 "%s has no samples of an event '%s'; its events are: %s",
		                 source->name, view->choice.name, buffer_text(&events));
	if (view->progress.total > 0)
		return error_set(error, -ENODATA, "%s has no samples in which a counter moved",
		                 source->name);
	if (source->damage)
		return error_set(error, -ENODATA, "%s has no whole sample: %s", source->name,
		                 source->damage);
	/* A ring serves every cgroup, so what it lost may have been another's. */
	if (source->is_live)
		return error_set(error, -ENODATA, "%s has no samples in that time%s", source->name,
		                 view->lost > 0 ? ", in which some of the host's were lost" : "");
	if (view->lost > 0)
		return error_set(error, -ENODATA, "%s has no samples: all were lost", source->name);
	return error_set(error, -ENODATA, "%s has no samples: none was taken of %s", source->name,
	                 events.length > 0 ? buffer_text(&events) : "any event");
}

int view_replay(struct view *view, record_consumer consumer, void *context,
                struct pmud_error *error)
{
	const int r = replay(&view->source, consumer, context, error);

	return r == 0 && view->samples == 0 ? explain_empty(view, error) : r;
}

struct view_count view_count(const struct view *view, size_t event_index)
{
	const struct view_count *count = hashmap_get(&view->counts, event_index, 0);

	return count ? *count : (struct view_count){};
}

size_t view_chief_event(const struct view *view)
{
	size_t chief = 0;
	uint64_t best = 0;

	for (size_t i = 0; i < view->source.n_events; i++) {
		const struct view_count count = view_count(view, i);
		const bool is_plain =
			!count.has_memory && !evsel_has_branch_stack(view->source.events[i]);
		const uint64_t score = count.samples == 0 ? 0 : 1 + (is_plain ? count.samples : 0);

		if (score > best) {
			best = score;
			chief = i;
		}
	}
	return chief;
}
