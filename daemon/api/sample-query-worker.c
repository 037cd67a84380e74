#include "daemon/api/sample-query-worker.h"

#include "daemon/api/worker-calls.h"
#include "lib/base/error.h"
#include "lib/base/realtime-offset.h"
#include "lib/base/timestamp.h"

#include <sys/param.h>

/* The CPU time that a caller other than root may spend on each search for a report's cgroups. */
#define MATCH_MS_MAX 1000

/* A call's parameters. */
struct sample_question {
	const struct call *call;
	struct store_query_params raw;
	/* Dates, or 0 for an open end. */
	uint64_t from_ns;
	uint64_t to_ns;
	/* It is consecutive, and has both dates. */
	bool is_pull;
	struct pmud_error error;
};

static bool tenant_may_see(const void *access, const struct profile *profile, const char *path,
                           uint64_t id)
{
	return access_shows(access, profile->name, path, id);
}

static uint64_t deadline_for(const struct call *call)
{
	if (call->connection->access->peer->level >= ACCESS_CONTROL)
		return 0;
	return clock_now_ns(CLOCK_THREAD_CPUTIME_ID) + MATCH_MS_MAX * NS_PER_MS;
}

/* A tenant's pattern is tried only on its own cgroups. */
static bool takes_cgroup(void *userdata, const char *path, uint64_t id)
{
	const struct cgroup_choice *choice = userdata;

	if (choice->tenant.admits)
		return coverage_matching(&choice->sampling->coverage, &choice->tenant, path, id,
		                         &choice->pattern)
		               .kinds != 0;
	return sample_match_ancestors(&choice->pattern, path) > 0;
}

static int add_summed(struct call_samples *added, const struct call *call,
                      struct sample_recorder *samples, uint32_t kinds, struct history_db *db)
{
	const struct access *access = call->connection->access;
	const char *cgroup = call_string(call, "cgroup");

	added->choice = (struct cgroup_choice){ .sampling = samples->sampling };
	if (peer_is_tenant(access->peer))
		added->choice.tenant = (struct profile_filter){ tenant_may_see, access };
	added->unwritten = (struct unwritten_samples){ samples, kinds, takes_cgroup,
		                                       .userdata = &added->choice };
	if (pattern_init(&added->choice.pattern, pattern_guess_kind(cgroup), cgroup, &db->error) <
	    0)
		return -EINVAL;
	added->choice.pattern.lookup = name_table_lookup(samples->sampling->host.names);
	return unwritten_samples_add_summed(&added->unwritten, db);
}

int call_samples_add_all(struct call_samples *added, const struct call *call,
                         struct sample_recorder *samples, struct history_db *db)
{
	const int r = add_summed(added, call, samples, sample_kind_mask(SAMPLE_ANY), db);

	return r < 0 ? r : unwritten_samples_add_raw(&added->unwritten, db);
}

void call_samples_deinit(struct call_samples *added)
{
	pattern_deinit(&added->choice.pattern);
	unwritten_samples_deinit(&added->unwritten);
}

static int open_history(struct sample_query *query, struct sample_question *question,
                        uint32_t kinds)
{
	struct sample_recorder *samples = query->samples;
	int r = 0;

	if (query->db)
		return 0;
	if (recorder_is_on(samples->recorder))
		r = recorder_open_history(samples->recorder, &query->db, &question->error);
	else
		r = history_db_new(&query->db, &question->error);
	if (r < 0)
		return r;
	r = add_summed(&query->added, question->call, samples, kinds, query->db);
	if (r < 0)
		question->error = query->db->error;
	return r;
}

/* Only the history knows the dates of the time before the clock was last set. */
static uint64_t to_monotonic(const struct sample_query *query, uint64_t date_ns)
{
	const uint64_t offset_ns = realtime_offset_ns();

	if (query->db)
		return timeline_to_monotonic(&query->db->timeline,
		                             timeline_from_date(&query->db->timeline, date_ns));
	return (int64_t)(date_ns - offset_ns) > 0 ? date_ns - offset_ns : 0;
}

/* A pull dates its bounds by the clock as it is now. The history ignores small steps of it. */
static uint64_t to_history_date(const struct timeline *timeline, uint64_t date_ns)
{
	const uint64_t time_ns = date_ns - realtime_offset_ns();

	if (date_ns == 0 || (int64_t)time_ns <= 0)
		return date_ns;
	return timeline_date_of_start(timeline, timeline_from_monotonic(timeline, time_ns));
}

/* A stacks report may be made from another section's event, since every sample has one frame. */
static uint32_t possible_kinds(const struct store_query_params *params)
{
	return params->event && params->kinds == sample_kind_mask(SAMPLE_STACKS)
	               ? sample_kind_mask(SAMPLE_ANY)
	               : params->kinds;
}

static int set_bounds(struct sample_query *query, struct sample_question *question)
{
	const struct call *call = question->call;
	struct store_query_params *raw = &question->raw;
	const uint64_t now_ns = clock_now_ns(CLOCK_REALTIME);
	const uint64_t span_ns =
		MIN((uint64_t)call_int(call, "sinceMs", 0), INT64_MAX / NS_PER_MS) * NS_PER_MS;
	const bool has_dates = call_has(call, "fromNs") || call_has(call, "toNs");

	question->from_ns = (uint64_t)call_int(call, "fromNs", 0);
	question->to_ns = (uint64_t)call_int(call, "toNs", 0);
	if (question->to_ns >= now_ns)
		question->to_ns = 0;
	question->is_pull =
		call_bool(call, "consecutive") && question->from_ns > 0 && question->to_ns > 0;
	if (question->from_ns >= now_ns)
		return error_set(&question->error, -ENODATA, "%s is in the future",
		                 timestamp_format(question->from_ns).text);
	if (span_ns > 0 && question->to_ns > 0 && question->to_ns + span_ns <= now_ns)
		return error_set(&question->error, -ENODATA,
		                 "toNs is before the time that sinceMs gives");

	const int r = has_dates && recorder_is_on(query->samples->recorder)
	                      ? open_history(query, question, possible_kinds(raw))
	                      : 0;

	if (r < 0)
		return r;
	if (question->is_pull && query->db) {
		question->from_ns = to_history_date(&query->db->timeline, question->from_ns);
		question->to_ns = to_history_date(&query->db->timeline, question->to_ns);
	}
	raw->span_ns = span_ns;
	if (has_dates && span_ns == 0)
		raw->span_ns = MAX(
			raw->now_ns - MIN(raw->now_ns, to_monotonic(query, question->from_ns)), 1);
	if (question->to_ns > 0)
		raw->to_ns = MAX(to_monotonic(query, question->to_ns), 1);
	return 0;
}

static int select_raw(struct sample_query *query, struct sample_question *question)
{
	struct store_query_params params = question->raw;
	struct sampling *sampling = query->samples->sampling;
	const int r = store_query_init(&query->store_query, sampling, &params, &question->error);

	if (r != -ENODATA || possible_kinds(&params) == params.kinds)
		return r;
	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		params.kinds = sample_kind_mask(kind);
		store_query_deinit(&query->store_query);
		if (store_query_init(&query->store_query, sampling, &params, NULL) >= 0)
			return 0;
	}
	return r;
}

/* CLOCK_MONOTONIC: since when the raw samples are all there, and have the dates of today's clock.
 */
static uint64_t raw_start(const struct sample_query *query)
{
	const struct sample_store *store = &query->samples->sampling->store;
	const uint64_t restricted_ns = store->keeps_unsummed ? store->restricted_ns : 0;
	const uint64_t start_ns =
		MAX(MAX(query->store_query.whole_ns, restricted_ns), query->samples->started_ns);
	const struct timeline *timeline = query->db ? &query->db->timeline : &(struct timeline){};

	if (timeline->count < 2)
		return start_ns;
	return MAX(start_ns, timeline_to_monotonic(timeline, timeline_last(timeline)->from_ns));
}

static struct sample_request request_of(struct sample_query *query,
                                        const struct sample_question *question)
{
	const struct store_query_params *raw = &question->raw;
	const struct timeline *timeline = &query->db->timeline;
	const uint64_t now_ns = timeline_from_monotonic(timeline, raw->now_ns);
	const uint64_t span_ns = raw->span_ns ?: query->samples->sampling->store.span_ns;
	struct sample_request request = {
		.scope = { .cgroup = raw->cgroup,
		           .from_ns = question->from_ns,
		           .to_ns = question->to_ns,
		           .tenant = history_access_init(
				   &query->tenant, question->call->connection->access, query->db),
		           .deadline_ns = deadline_for(question->call) },
		.kinds = raw->kinds,
		.event = raw->event,
		.is_pull = question->is_pull,
	};

	if (call_has(question->call, "sinceMs") || raw->span_ns == 0)
		request.scope.from_ns =
			MAX(timeline_date_of_start(timeline, now_ns - MIN(now_ns, span_ns)), 1);
	return request;
}

/* Returns the kinds of which the history has samples from before that store time, or an error. */
static int find_earlier(struct sample_query *query, const struct sample_question *question,
                        uint64_t before_ns)
{
	for (enum sample_kind kind = 0; kind <= N_SAMPLE_KINDS; kind++) {
		_cleanup_(sample_selection_deinit) struct sample_selection selection = {};
		struct sample_request request = request_of(query, question);

		if (kind > 0)
			request.kinds = sample_kind_mask(kind - 1);

		const int r = sample_selection_init(&selection, query->db, &request);

		if (r >= 0)
			return selection.first_sampled_ns < before_ns ? (int)request.kinds : 0;
		if (r != -ENODATA)
			return r;
		if (possible_kinds(&question->raw) == question->raw.kinds)
			break;
	}
	return 0;
}

static bool may_be_asked_for(const struct sample_query *query, const char *path)
{
	const struct pattern *pattern = &query->added.choice.pattern;
	const size_t length = coverage_of(&query->samples->sampling->coverage, path).subtree_length;
	_cleanup_free_ char *subtree = strndup(path, length ?: SIZE_MAX);

	return !subtree || sample_match_ancestors(pattern, subtree) > 0 ||
	       (pattern_match(pattern, subtree) & PATTERN_MAY_MATCH_BELOW);
}

/* Whether samples that the kept ones should include may have been dropped for lack of memory. */
static bool has_losses(const struct sample_query *query)
{
	const struct sample_store *store = &query->samples->sampling->store;
	const uint64_t from_ns =
		timeline_to_monotonic(&query->db->timeline, query->kept.selection.from_ns);

	for (const struct store_loss *loss = store->losses; loss < store->losses + STORE_LOSSES_MAX;
	     loss++)
		if (loss->path && loss->time_ns > from_ns && may_be_asked_for(query, loss->path))
			return true;
	return store->others_lost_ns > from_ns;
}

static int select_kept(struct sample_query *query, struct sample_question *question, uint32_t kinds)
{
	const bool is_past =
		question->raw.to_ns > 0 && question->raw.to_ns < query->samples->summed_ns;
	int r = is_past ? 0 : unwritten_samples_add_raw(&query->added.unwritten, query->db);
	struct sample_request request = request_of(query, question);

	request.kinds = kinds;
	if (r < 0)
		return error_oom(&question->error);
	r = sample_source_init(&query->kept, query->db, &request, &question->error);
	if (r < 0)
		return r;
	query->source = &query->kept.source;
	if (question->is_pull) {
		query->kept.from_ns = (uint64_t)call_int(question->call, "fromNs", 0);
		query->kept.to_ns = (uint64_t)call_int(question->call, "toNs", 0);
	}
	if (has_losses(query) &&
	    record_source_note(
		    query->source,
		    "HistoryMemoryMax= is too small to hold the samples until they are summed: "
		    "some were dropped, and cgroups may have had all their samples dropped.") < 0)
		return error_oom(&question->error);
	return 0;
}

static int explain_raw_start(const struct sample_query *query, struct sample_question *question)
{
	const uint64_t date_ns = raw_start(query) + query->store_query.realtime_offset_ns;

	if (question->raw.needs_raw)
		return error_set(&question->error, -ENODATA,
		                 "the perf format needs raw samples, which go back only to %s; the "
		                 "other formats do not",
		                 timestamp_format(date_ns).text);
	return error_set(&question->error, -ENODATA,
	                 "that time is no longer kept: without a history on disk, samples go back "
	                 "only to %s",
	                 timestamp_format(date_ns).text);
}

static int replay_raw(struct sample_query *query, struct sample_question *question, bool is_cut)
{
	const int r = replay_init(&query->replay, &query->store_query, &question->error);
	const uint64_t date_ns = raw_start(query) + query->store_query.realtime_offset_ns;

	query->source = &query->replay.source;
	if (r < 0 || !question->raw.needs_raw || !is_cut ||
	    (question->raw.span_ns == 0 && !recorder_is_on(query->samples->recorder)))
		return r;
	if (record_source_note(query->source,
	                       "The perf format needs raw samples, which go back only to %s.",
	                       timestamp_format(date_ns).text) < 0)
		return error_oom(&question->error);
	return 0;
}

static int select_samples(struct sample_query *query, struct sample_question *question)
{
	const struct sample_recorder *samples = query->samples;
	const struct store_query_params *raw = &question->raw;
	const int outcome = select_raw(query, question);

	if (outcome < 0 && outcome != -ENODATA)
		return outcome;

	const uint64_t span_ns = raw->span_ns ?: samples->sampling->store.span_ns;
	const uint64_t start_ns = raw_start(query);
	const bool is_cut = raw->now_ns - MIN(raw->now_ns, span_ns) < start_ns;
	const bool is_before = raw->to_ns > 0 && raw->to_ns <= start_ns;
	const bool has_history = !question->raw.needs_raw &&
	                         (recorder_is_on(samples->recorder) || samples->blocks.count > 0);

	if (has_history && (is_cut || outcome < 0)) {
		const struct pmud_error raw_error = question->error;
		int r = open_history(query, question, possible_kinds(raw));

		if (r < 0)
			return r;
		r = find_earlier(query, question,
		                 outcome < 0
		                         ? UINT64_MAX
		                         : timeline_from_monotonic(&query->db->timeline, start_ns));
		if (r < 0)
			return error_set(&question->error, r, "%s", query->db->error.message);
		if (r > 0 || is_before)
			return select_kept(query, question, r > 0 ? (uint32_t)r : raw->kinds);
		question->error = raw_error;
	}
	if (is_before)
		return explain_raw_start(query, question);
	return outcome < 0 ? outcome : replay_raw(query, question, is_cut);
}

int sample_query_init(struct sample_query *query, const struct call *call,
                      struct sample_recorder *samples, uint32_t kinds, bool needs_raw)
{
	const struct access *access = call->connection->access;
	const struct profile_filter tenant = { tenant_may_see, access };
	struct sample_question question = {
		.call = call,
		.raw = { .cgroup = call_string(call, "cgroup"),
		         .kinds = kinds,
		         .now_ns = clock_now_ns(CLOCK_MONOTONIC),
		         .event = call_string(call, "event"),
		         .tenant = peer_is_tenant(access->peer) ? &tenant : NULL,
		         .needs_raw = needs_raw },
	};

	query->samples = samples;

	int r = set_bounds(query, &question);

	question.raw.deadline_ns = deadline_for(call);
	if (r >= 0)
		r = select_samples(query, &question);
	if (r >= 0 && query->source == &query->replay.source && query->db &&
	    query->db->unavailable.message[0] != '\0' &&
	    record_source_note(query->source, "The history is incomplete: %s.",
	                       query->db->unavailable.message) < 0)
		return -ENOMEM;
	if (r >= 0 || r == -ENOMEM)
		return MIN(r, 0);
	if (r == -EINVAL)
		return call_invalid_parameter(call, "cgroup");
	if (r == -ETIME)
		return call_limit_exceeded(call, "matchMs", MATCH_MS_MAX);
	if (query->db)
		recorder_report_damage(samples->recorder, query->db);
	return call_error(call,
	                  r == -ENODATA ? "io.pmud.reports.NotSampled" : WORKER_CALLS_ERROR_FAILED,
	                  "reason", question.error.message);
}

void sample_query_deinit(struct sample_query *query)
{
	replay_deinit(&query->replay);
	store_query_deinit(&query->store_query);
	sample_source_deinit(&query->kept);
	history_db_freep(&query->db);
	call_samples_deinit(&query->added);
}

void sample_query_write_json(const struct sample_query *query, struct buffer *out)
{
	if (query->db)
		recorder_report_damage(query->samples->recorder, query->db);
	if (query->source == &query->kept.source)
		sample_source_write_json(&query->kept, out);
	else
		store_query_write_json(&query->store_query, out);
}

void sample_query_set_times(const struct sample_query *query, struct export_options *options)
{
	const struct store_query *raw = &query->store_query;

	options->has_realtime = true;
	if (query->source == &query->kept.source) {
		options->window = (struct time_span){ query->kept.from_ns, query->kept.to_ns };
	} else {
		options->window = (struct time_span){ raw->from_ns, raw->to_ns };
		options->realtime_offset_ns = (int64_t)raw->realtime_offset_ns;
	}
}
