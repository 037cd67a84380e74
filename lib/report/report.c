/* Replays a record_source into an analysis, and writes the JSON members that every report has. */
#include "lib/report/report.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"
#include "lib/report/analysis.h"
#include "lib/report/evsel-filter.h"

enum {
	CACHED_IPS = 4096,
	IP_SLOT_BITS = 13
};

/* What was found when an ip was last looked up. The members up to mode identify it. */
struct cached_ip {
	uint64_t ip;
	uint64_t generation;
	uint32_t pid;
	uint8_t mode;

	bool is_mapped;
	uint32_t location;
	/* An index into analysis.locations. */
	uint32_t row;
};

struct report {
	const struct report_options *options;
	struct evsel_filter filter;
	struct analysis analysis;
	const struct analysis_kind *kind;
	void *state;
	struct owners owners;
	/* Filled in turn, so that a few ips take few pages and cache lines. */
	struct cached_ip *ips;
	size_t n_look_ups;
	/* By a hash of the ip and the PID: a guess at an index into ips. */
	uint16_t ip_slots[1 << IP_SLOT_BITS];
	/* The sums of each event's samples, by the evsel's index. */
	struct hist_stat *events;
	size_t n_events;
	uint64_t lost;
	/* The times of the first and the last sample, or 0. */
	uint64_t first_ns;
	uint64_t last_ns;
};

/*
 * Sets up all the state that is accumulated from samples. That state is discarded and set up again
 * after EVSEL_REPLACES_OTHERS.
 */
static int sums_init(struct report *report)
{
	struct analysis *analysis = &report->analysis;

	analysis->warnings.samples = (struct sample_stats){};
	analysis->events = 0;
	analysis->generation++;
	analysis->locations = (struct hashmap)HASHMAP_OF(struct location_hist_entry);
	analysis->owned_locations = (struct hashmap)HASHMAP_OF(struct hist_entry);
	owners_init(&report->owners, report->options->by);
	analysis->owners = report->options->by == OWNER_NONE ? NULL : &report->owners;
	report->state = calloc(1, report->kind->state_size);
	if (!report->state)
		return -ENOMEM;
	report->kind->init(report->state);
	return symbolizer_new(analysis->source, report->options->binary, &analysis->symbolizer);
}

static void sums_deinit(struct report *report)
{
	if (report->state)
		report->kind->deinit(report->state);
	free(TAKE(report->state));
	free(TAKE(report->events));
	report->n_events = 0;
	hashmap_deinit(&report->analysis.locations);
	hashmap_deinit(&report->analysis.owned_locations);
	owners_deinit(&report->owners);
	symbolizer_free(TAKE(report->analysis.symbolizer));
}

static void report_deinit(struct report *report)
{
	sums_deinit(report);
	evsel_filter_deinit(&report->filter);
	hashmap_deinit(&report->analysis.symbol_hist);
	owner_hist_deinit(&report->analysis.owner_hist);
	buffer_deinit(&report->analysis.omitted);
	maps_free(report->analysis.maps);
	free(report->ips);
}

/* Fills in the members after mode. */
__attribute__((noinline)) static int look_up_ip(struct analysis *analysis, struct cached_ip *cached)
{
	const struct dso_offset position =
		maps_resolve(analysis->maps, cached->pid, cached->ip, cached->mode);
	const size_t n_known = analysis->locations.count;
	struct location_hist_entry *row =
		hashmap_ensure(&analysis->locations, dso_offset_key(position), position.offset);

	if (!row || (analysis->locations.count > n_known &&
	             symbolizer_add(analysis->symbolizer, position, &row->location) < 0))
		return -ENOMEM;
	cached->is_mapped = position.dso;
	cached->location = row->location;
	cached->row = hashmap_index(&analysis->locations, row);
	return 0;
}

/* NULL without memory. */
static const struct cached_ip *find_ip(struct report *report, const struct record *record)
{
	struct analysis *analysis = &report->analysis;
	const uint64_t ip = record->sample.ip;
	/* A sample without an ip is looked up as a guest's, so that it is in no map. */
	const enum cpumode mode =
		record->fields & PERF_SAMPLE_IP ? record_cpumode(record) : CPUMODE_GUEST;
	uint16_t *slot = &report->ip_slots[hash_add(ip, record->pid) >> (64 - IP_SLOT_BITS)];
	struct cached_ip *cached = &report->ips[*slot];

	if (cached->ip == ip && cached->generation == analysis->generation &&
	    cached->pid == record->pid && cached->mode == mode)
		return cached;
	*slot = (uint16_t)(report->n_look_ups++ % CACHED_IPS);
	cached = &report->ips[*slot];
	*cached = (struct cached_ip){ .ip = ip,
		                      .generation = analysis->generation,
		                      .pid = record->pid,
		                      .mode = (uint8_t)mode };
	return look_up_ip(analysis, cached) < 0 ? NULL : cached;
}

/* For an event that has no accepted sample yet. Returns what evsel_filter_add() does. */
__attribute__((noinline)) static int admit_event(struct report *report, const struct evsel *event)
{
	const int decision = evsel_filter_add(&report->filter, event);

	if (decision < 0 || decision == EVSEL_REJECTED)
		return decision;
	if (decision == EVSEL_REPLACES_OTHERS) {
		sums_deinit(report);
		if (sums_init(report) < 0)
			return -ENOMEM;
	}
	while (report->n_events <= event->index)
		if (!ARRAY_APPEND(report->events, report->n_events))
			return -ENOMEM;
	return decision;
}

static int add_sample(struct report *report, const struct record *record)
{
	const struct record_sample *sample = &record->sample;
	const size_t index = record->event->index;

	if (index >= report->n_events || report->events[index].samples == 0) {
		const int decision = admit_event(report, record->event);

		if (decision < 0 || decision == EVSEL_REJECTED)
			return decision;
	}

	const struct cached_ip *ip = find_ip(report, record);

	if (!ip)
		return -ENOMEM;
	if (report->analysis.owners &&
	    owners_add(&report->owners, report->analysis.maps, record, &report->analysis.owner) < 0)
		return -ENOMEM;
	sample_warnings_add(&report->analysis.warnings, record, ip->is_mapped);
	hist_stat_count(&report->events[index], sample);
	if (!report->kind->sums_locations) {
		struct location_hist_entry *row = hashmap_at(&report->analysis.locations, ip->row);

		hist_stat_add(&row->stat, sample, 0);
		report->analysis.events += sample->period;
	}
	return report->kind->add(report->state, &report->analysis, record, ip->location);
}

/* As in perf, a leader's sample counts as one sample of each member whose counter has increased. */
__attribute__((noinline)) static int add_group(struct report *report, const struct record *record)
{
	struct record member = *record;
	int r = 0;

	for (size_t i = 0; r >= 0 && i < record->sample.n_counters; i++) {
		member.event = record->sample.counters[i].event;
		member.sample.period = record->sample.counters[i].change;
		if (member.sample.period > 0)
			r = add_sample(report, &member);
	}
	return r;
}

/* The samples that the branches are from have come before, and have settled the choice of event. */
static int add_branch_sum(struct report *report, const struct record *record)
{
	const size_t index = record->event->index;

	if (!report->kind->add_branch_sum || index >= report->n_events ||
	    report->events[index].samples == 0)
		return 0;
	return report->kind->add_branch_sum(report->state, &report->analysis, record);
}

__attribute__((noinline)) static int add_other_record(struct report *report,
                                                      const struct record *record)
{
	struct analysis *analysis = &report->analysis;
	const uint64_t n_changes = maps_n_changes(analysis->maps);

	switch (record->type) {
	case RECORD_BRANCH_SUM:
		return add_branch_sum(report, record);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		report->lost += record->lost;
		return 0;
	case PERF_RECORD_THROTTLE:
		analysis->warnings.throttles++;
		return 0;
	default:
		if (maps_update(analysis->maps, record) < 0)
			return -ENOMEM;
		analysis->generation += maps_n_changes(analysis->maps) - n_changes;
		return owners_update(&report->owners, record);
	}
}

/* All that a plain sample needs is inlined here, and the rest is kept out. */
__attribute__((flatten)) static int handle_record(void *context, const struct record *record,
                                                  struct pmud_error *error)
{
	struct report *report = context;
	int r = 0;

	if (record->type != PERF_RECORD_SAMPLE)
		return add_other_record(report, record) < 0 ? error_oom(error) : 0;
	/* perf gives off-CPU samples times near the maximum. */
	if (record->time_ns <= INT64_MAX) {
		report->first_ns = report->first_ns ?: record->time_ns;
		report->last_ns = MAX(report->last_ns, record->time_ns);
	}
	r = record->sample.n_counters > 0 ? add_group(report, record) : add_sample(report, record);
	return r < 0 ? error_oom(error) : 0;
}

/* Fails if the user's --event matches none of the source's events. */
static int check_event(const struct report *report, struct pmud_error *error)
{
	const struct record_source *source = report->analysis.source;
	_cleanup_(buffer_deinit) struct buffer names = {};

	for (size_t i = 0; i < source->n_events; i++) {
		if (evsel_filter_accepts(&report->filter, source->events[i]))
			return 0;
		if (!evsel_is_dummy(source->events[i]))
			buffer_printf(&names, "%s'%s'", names.length > 0 ? ", " : "",
			              source->events[i]->name);
	}
	if (names.length == 0)
		return 0;
	return error_set(error, -ENOENT, "there is no event '%.80s'; the samples are of %s",
	                 report->options->event, buffer_text(&names));
}

/* The samples of another event would pass for time blocked. */
static int check_offcpu(const struct report *report, struct pmud_error *error)
{
	const struct evsel *event = report->filter.best;

	if (report->options->kind != SAMPLE_OFFCPU || !event || evsel_is_offcpu(event))
		return 0;
	return error_set(error, -ENODATA,
	                 "%.80s does not sample time blocked; that takes [OffCPU] or 'perf record "
	                 "--off-cpu'",
	                 event->name);
}

static void write_summary(const struct report *report, struct buffer *out)
{
	const struct record_source *source = report->analysis.source;

	json_write_string(out, "report", sample_kinds[report->options->kind].name);
	if (report->analysis.owners)
		json_write_string(out, "by", owner_kind_names[report->options->by]);
	json_write_string(out, "name", source->name);
	json_write_string(out, "cpu", source->cpu);
	json_write_count(out, "samples", report->analysis.warnings.samples.count);
	json_write_count(out, "events", report->analysis.events);
	if (!source->is_live && report->last_ns > report->first_ns)
		json_write_count(out, "durationNs", report->last_ns - report->first_ns);
	if (source->hides_lost)
		json_write_null(out, "lost");
	else
		json_write_count(out, "lost", report->lost + source->lost);
	json_begin_array(out, "sources");
	for (size_t i = 0; i < source->n_events; i++) {
		const struct evsel *event = source->events[i];
		const struct hist_stat stat =
			i < report->n_events ? report->events[i] : (struct hist_stat){};

		if (stat.samples == 0 &&
		    (evsel_is_dummy(event) || !evsel_filter_accepts(&report->filter, event)))
			continue;
		json_begin_object(out, NULL);
		json_write_string(out, "event", event->name);
		hist_stat_write(&stat, out);
		if (evsel_is_clock(event))
			json_write_string(out, "unit", "ns");
		json_write_count(out, "precise", event->attr.precise_ip);
		if (event->fallback)
			json_write_string(out, "fallback", event->fallback);
		json_end_object(out);
	}
	json_end_array(out);
}

static int write_members(struct report *report, struct buffer *out)
{
	struct analysis *analysis = &report->analysis;
	const struct text_list *notes = &analysis->source->notes;

	maps_apply_build_ids(analysis->maps, analysis->source);
	if (evsel_filter_note(&report->filter, analysis->source) < 0 ||
	    sample_warnings_note(&analysis->warnings, analysis->source) < 0 ||
	    report->kind->rank(report->state, analysis) < 0 ||
	    symbolizer_resolve(analysis->symbolizer) < 0 ||
	    analysis_sum_symbols(analysis, &analysis->locations) < 0)
		return -ENOMEM;

	write_summary(report, out);
	if (report->kind->write(report->state, analysis, out) < 0 ||
	    analysis_write_symbols(analysis, out) < 0 || analysis_write_omitted(analysis, out) < 0)
		return -ENOMEM;
	json_begin_array(out, "notes");
	for (size_t i = 0; i < notes->count; i++)
		json_write_string(out, NULL, notes->items[i]);
	json_end_array(out);
	return buffer_status(out);
}

static struct row_limits limits_for(const struct report_options *options)
{
	const size_t rows = options->rows;
	/* With its owners, a function takes up to ten times as much of a reply. */
	const size_t symbol_rows = options->by == OWNER_NONE ? 10000 : 1000;

	if (rows == 0)
		return (struct row_limits){
			.symbol_rows = symbol_rows, .accesses = 32, .owners = 10, .others = 1000
		};
	/* Even a small limit leaves room for each of a cache line's 8 words in two threads. */
	return (struct row_limits){
		.symbol_rows = rows, .accesses = MAX(rows, 16), .owners = rows, .others = rows
	};
}

/* Discards all that the first pass has made, except the choice of events. */
static int repeat_if_needed(struct report *report, struct pmud_error *error)
{
	struct analysis *analysis = &report->analysis;
	const struct analysis_kind *kind = report->kind;

	if (!kind->prepare_repeat || !analysis->source->repeatable)
		return 0;

	_cleanup_free_ void *next = calloc(1, kind->state_size);

	if (!next)
		return error_oom(error);
	kind->init(next);

	int r = kind->prepare_repeat(report->state, next);

	if (r > 0) {
		sums_deinit(report);
		maps_free(TAKE(analysis->maps));
		report->lost = analysis->warnings.throttles = 0;
		r = maps_new(&analysis->maps) < 0 || sums_init(report) < 0 ? -ENOMEM : 1;
	}
	if (r <= 0) {
		kind->deinit(next);
		return r < 0 ? error_oom(error) : 0;
	}
	kind->deinit(report->state);
	free(report->state);
	report->state = TAKE(next);
	return analysis->source->replay(analysis->source, handle_record, report, error);
}

int report_write(struct record_source *source, const struct report_options *options,
                 struct buffer *out, struct pmud_error *error)
{
	_cleanup_(report_deinit) struct report report = {
		.options = options,
		.analysis = { .source = source,
		              .limits = limits_for(options),
		              .with_trees = options->with_trees,
		              .with_instructions = options->with_instructions,
		              .symbol_hist = HASHMAP_OF(struct symbol_hist_entry),
		              .owner_hist = OWNER_HIST_EMPTY },
		.kind = analysis_kinds[options->kind],
		.ips = calloc(CACHED_IPS, sizeof(*report.ips)),
	};

	if (!report.ips || maps_new(&report.analysis.maps) < 0 || sums_init(&report) < 0)
		return error_oom(error);
	evsel_filter_init(&report.filter, source, options->takes_all ? SAMPLE_ANY : options->kind,
	                  options->event);

	int r = source->replay(source, handle_record, &report, error);

	if (r >= 0)
		r = repeat_if_needed(&report, error);
	if (r >= 0)
		r = check_event(&report, error);
	if (r >= 0)
		r = check_offcpu(&report, error);
	if (r >= 0)
		r = owners_check(&report.owners, error);
	if (r >= 0 && write_members(&report, out) < 0)
		r = error_oom(error);
	return r;
}
