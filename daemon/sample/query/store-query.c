#include "daemon/sample/query/store-query.h"

#include "daemon/sample/query/worker-fetch.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/realtime-offset.h"

#include <inttypes.h>

/* A set of events that has samples in the cgroups and the time that were asked for. */
struct set_candidate {
	const struct event_set *event_set;
	/* NULL if no profile asks for it any more. */
	const struct sampler *sampler;
	size_t n_streams;
	size_t bytes;
	uint64_t first_ns;
};

/* What is needed only while a query is being made. */
struct query_builder {
	struct store_query *query;
	const struct store_query_params *params;
	struct pattern pattern;
	/* The union over the existing cgroups that the pattern matches. */
	struct cgroup_coverage covered;
	/* For each kind, the earliest of their covered_ns, or 0 if none is covered for it. */
	uint64_t covered_ns[N_SAMPLE_KINDS];
	struct set_candidate *candidates;
	size_t n_candidates;
	/* Samples may be missing, so the cgroup was not necessarily idle if it has none. */
	bool has_gaps;
	/* An allocation has failed. */
	bool failed;
};

#define note(builder, ...) \
	((builder)->failed |= text_list_add(&(builder)->query->notes, __VA_ARGS__) < 0)

static void builder_deinit(struct query_builder *builder)
{
	pattern_deinit(&builder->pattern);
	free(builder->candidates);
}

void store_query_deinit(struct store_query *query)
{
	free(query->streams);
	text_list_deinit(&query->notes);
	*query = (struct store_query){};
}

static double seconds(uint64_t ns)
{
	return (double)ns / (double)NS_PER_S;
}

static bool is_past_deadline(const struct query_builder *builder)
{
	return builder->params->deadline_ns != 0 &&
	       clock_now_ns(CLOCK_THREAD_CPUTIME_ID) > builder->params->deadline_ns;
}

/* Every cgroup that affects the result passes through here, so this enforces a tenant's access. */
static struct cgroup_coverage match_cgroup_path(const struct query_builder *builder,
                                                const char *path, uint64_t id)
{
	if (is_past_deadline(builder))
		return (struct cgroup_coverage){};

	struct cgroup_coverage covered =
		coverage_matching(&builder->query->sampling->coverage, builder->params->tenant,
	                          path, id, &builder->pattern);

	covered.kinds &= builder->params->kinds;
	return covered;
}

static void match_live_cgroups(struct query_builder *builder)
{
	const struct sampled_cgroup *cgroup = NULL;

	TAILQ_FOREACH(cgroup, &builder->query->sampling->filter.cgroups, link) {
		const struct cgroup_coverage matched =
			match_cgroup_path(builder, cgroup->path, cgroup->key.id);
		const uint32_t kinds = matched.kinds & cgroup->covered.kinds;

		for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
			uint64_t *earliest_ns = &builder->covered_ns[kind];

			if ((kinds & sample_kind_mask(kind)) &&
			    (*earliest_ns == 0 || cgroup->covered_ns[kind] < *earliest_ns))
				*earliest_ns = cgroup->covered_ns[kind];
		}
		builder->covered.kinds |= kinds;
		if (kinds != 0)
			builder->covered.samplers |= matched.samplers & cgroup->covered.samplers;
	}
}

/*
 * Shares and rates are right only for a time from which no sample has been evicted, so a query for
 * one kind is cut to that time. With several kinds nothing is summed, and the eviction of one
 * kind's samples must not hide those of the others.
 */
static void allow_for_eviction(struct query_builder *builder)
{
	struct store_query *query = builder->query;
	const bool is_cut = __builtin_popcount(builder->params->kinds) == 1;
	const struct store_cgroup *cgroup = NULL;
	uint64_t evicted_ns = 0;

	LIST_FOREACH(cgroup, &query->sampling->store.cgroups, link)
		for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++)
			if (cgroup->evicted_ns[kind] > evicted_ns &&
			    (match_cgroup_path(builder, cgroup->path, cgroup->account.id).kinds &
			     sample_kind_mask(kind)))
				evicted_ns = cgroup->evicted_ns[kind];
	query->whole_ns = MAX(query->whole_ns, evicted_ns + 1);
	if (evicted_ns <= query->from_ns)
		return;

	const uint64_t whole_ns = MIN(evicted_ns + 1, query->to_ns);

	note(builder,
	     "Only the last %.1f s are %s: older samples were dropped to stay within "
	     "HistoryMemoryMax=.",
	     seconds(query->to_ns - whole_ns), is_cut ? "covered" : "whole");
	if (is_cut)
		query->from_ns = whole_ns;
}

static const struct sampler *find_sampler(const struct sampling *sampling, uint64_t identity)
{
	FOR_EACH_SAMPLER(sampler, sampling->samplers)
		if (sampler->event_set.identity == identity)
			return sampler;
	return NULL;
}

/* Adds the stream to the query, and its set of events to the candidates. */
static int add_stream(struct query_builder *builder, const struct store_stream *stream)
{
	struct store_query *query = builder->query;
	const struct event_set *set = &stream->desc->event_set;
	struct set_candidate *candidate = NULL;

	if (!ARRAY_APPEND(query->streams, query->n_streams))
		return -ENOMEM;
	query->streams[query->n_streams - 1] = stream;

	for (size_t i = 0; i < builder->n_candidates; i++)
		if (builder->candidates[i].event_set->identity == set->identity)
			candidate = &builder->candidates[i];
	if (!candidate) {
		candidate = ARRAY_APPEND(builder->candidates, builder->n_candidates);
		if (!candidate)
			return -ENOMEM;
		candidate->event_set = set;
		candidate->sampler = find_sampler(query->sampling, set->identity);
		candidate->first_ns = UINT64_MAX;
	}
	candidate->n_streams++;
	candidate->bytes += stream->bytes;
	candidate->first_ns = MIN(candidate->first_ns, stream->oldest->first_ns);
	return 0;
}

static bool is_asked_for(const struct store_query_params *params, const struct event_set *event_set,
                         const char *name)
{
	return !params->event || text_equal(params->event, event_set->name) ||
	       text_equal(params->event, name);
}

/* Another profile may sample another event in the same cgroup. */
static bool is_sampled_by(const struct query_builder *builder, const struct event_desc *desc,
                          uint32_t samplers)
{
	const struct sampler *sampler =
		find_sampler(builder->query->sampling, desc->event_set.identity);

	return sampler && (sampler->bit & samplers);
}

static void gather_streams(struct query_builder *builder)
{
	struct store_query *query = builder->query;
	const struct store_cgroup *cgroup = NULL;

	LIST_FOREACH(cgroup, &query->sampling->store.cgroups, link) {
		const struct cgroup_coverage matched =
			match_cgroup_path(builder, cgroup->path, cgroup->account.id);
		const struct store_stream *stream = NULL;

		LIST_FOREACH(stream, &cgroup->streams, link) {
			const struct event_desc *desc = stream->desc;
			const uint32_t kind_mask = sample_kind_mask(desc->event_set.kind);

			if (!(matched.kinds & kind_mask) ||
			    (query->for_tenant && !is_sampled_by(builder, desc, matched.samplers)))
				continue;
			builder->covered.kinds |= kind_mask;
			if (stream->newest->last_ns >= query->from_ns &&
			    stream->oldest->first_ns < query->to_ns &&
			    is_asked_for(builder->params, &desc->event_set, desc->name) &&
			    add_stream(builder, stream) < 0)
				builder->failed = true;
		}
	}
}

static bool is_better(const struct set_candidate *a, const struct set_candidate *b)
{
	if (!a->sampler != !b->sampler)
		return a->sampler;
	if (a->n_streams != b->n_streams)
		return a->n_streams > b->n_streams;
	/* What a profile samples on purpose should win over the default profile's slow timer. */
	if (a->bytes > 2 * b->bytes || b->bytes > 2 * a->bytes)
		return a->bytes > b->bytes;
	return strcmp(a->event_set->name, b->event_set->name) < 0;
}

/*
 * For a kind without samples: the sampler that would have taken them, whose failure may explain why
 * there are none.
 */
static struct set_candidate candidate_without_samples(const struct query_builder *builder,
                                                      enum sample_kind kind)
{
	struct set_candidate best = { .first_ns = UINT64_MAX };

	FOR_EACH_SAMPLER(sampler, builder->query->sampling->samplers) {
		bool asked = false;

		if (sampler->event_set.kind != kind || !(builder->covered.samplers & sampler->bit))
			continue;
		for (size_t e = 0; e < MAX(sampler->selection.n_events, 1); e++)
			asked = asked || is_asked_for(builder->params, &sampler->event_set,
			                              sampler->selection.events[e].name);
		if (asked && (!best.sampler || best.sampler->failure != 0)) {
			best.event_set = &sampler->event_set;
			best.sampler = sampler;
		}
	}
	return best;
}

static struct set_candidate choose_candidate(struct query_builder *builder, enum sample_kind kind)
{
	const struct set_candidate *best = NULL;

	for (size_t i = 0; i < builder->n_candidates; i++)
		if (builder->candidates[i].event_set->kind == kind &&
		    (!best || is_better(&builder->candidates[i], best)))
			best = &builder->candidates[i];
	for (size_t i = 0; i < builder->n_candidates; i++)
		if (builder->candidates[i].event_set->kind == kind &&
		    &builder->candidates[i] != best)
			note(builder, "Samples of %s are left out; --event picks them.",
			     builder->candidates[i].event_set->name);
	return best ? *best : candidate_without_samples(builder, kind);
}

static void note_gaps(struct query_builder *builder, const struct set_candidate *chosen)
{
	struct store_query *query = builder->query;
	const struct sampling *sampling = query->sampling;
	const struct sampler *sampler = chosen->sampler;
	const char *name = chosen->event_set->name;
	struct gap_counts gap = gaps_between(&sampling->gaps, chosen->event_set->identity,
	                                     query->from_ns, query->to_ns);

	if (sampler && sampling->context.paused &&
	    event_selection_uses_hardware(&sampler->selection))
		gap.paused_ns +=
			query->to_ns - MIN(query->to_ns, MAX(sampling->paused_ns, query->from_ns));
	query->missing.paused_ns = MAX(query->missing.paused_ns, gap.paused_ns);
	query->missing.lost += gap.lost;
	query->missing.throttled += gap.throttled;

	const uint64_t span_ns =
		query->to_ns -
		MAX(query->from_ns, MIN(chosen->first_ns, sampler ? sampler->started_ns : 0));
	const bool has_waited = gap.waited_ns > span_ns / 100;

	if (has_waited || gap.paused_ns > 0 || gap.lost > 0 || (sampler && sampler->health.reason))
		builder->has_gaps = true;
	if (gap.multiplexed)
		note(builder,
		     "%s was multiplexed with other events for some of this time, and "
		     "the periods of the samples from then are scaled up.",
		     name);
	if (has_waited)
		note(builder,
		     "Other events kept %s off the hardware for up to %.1f s on a CPU; the sums "
		     "lack whatever ran there meanwhile.",
		     name, seconds(MIN(gap.waited_ns, span_ns)));
	if (gap.paused_ns > 0)
		note(builder, "Sampling of %s paused for %.1f s, while the hardware was held.",
		     name, seconds(gap.paused_ns));
	/* A ring serves every cgroup, and the kernel does not say whose samples it has dropped. */
	if (gap.lost > 0)
		note(builder, "Some of the host's samples of %s were lost, perhaps some of these.",
		     name);
	if (gap.throttled > 0 && query->for_tenant)
		note(builder, "The kernel throttled %s.", name);
	else if (gap.throttled > 0)
		note(builder, "The kernel throttled %s %" PRIu64 " time%s; lower its rate.", name,
		     gap.throttled, gap.throttled == 1 ? "" : "s");
	if (!sampler)
		note(builder, "No profile samples %s any more.", name);
	else if (sampler->health.reason && sampler->health.state != SAMPLER_PAUSED)
		note(builder, "Sampling is incomplete: %s.", sampler->health.reason);
	if (sampler && sampler->slowdown > 1)
		note(builder,
		     "CPUBudget= has slowed %s to 1/%" PRIu32
		     " of its rate, which the weights allow for.",
		     name, sampler->slowdown);
}

/* Keeps only the streams of the chosen sets of events. Those of one cgroup are adjacent. */
static void keep_chosen(struct query_builder *builder)
{
	struct store_query *query = builder->query;
	const struct sample_store *store = &query->sampling->store;
	uint64_t evicted_ns = store->group_evicted_ns;
	size_t kept = 0;

	for (size_t i = 0; i < query->n_streams; i++) {
		const struct store_stream *stream = query->streams[i];
		const struct event_set *event_set = &stream->desc->event_set;

		if (query->event_sets[event_set->kind]->identity != event_set->identity)
			continue;
		query->n_cgroups += kept == 0 || stream->cgroup != query->streams[kept - 1]->cgroup;
		query->streams[kept++] = stream;
		evicted_ns = MAX(evicted_ns, stream->cgroup->account.group->cgroup_evicted_ns);
	}
	query->n_streams = kept;

	evicted_ns = kept > 0 ? evicted_ns : store->cgroup_evicted_ns;
	query->whole_ns = MAX(query->whole_ns, evicted_ns + 1);
	/* What was evicted after it had been summed is found in the history, if it is of these. */
	if (evicted_ns <= query->from_ns ||
	    (!builder->params->needs_raw && store->lost_ns <= query->from_ns))
		return;
	if (query->for_tenant)
		note(builder, "HistoryMemoryMax= is too small, so samples may be missing.");
	else
		note(builder, "HistoryMemoryMax= is too small for so many cgroups: some have had "
		              "all their samples dropped.");
}

static void note_sideband(struct query_builder *builder)
{
	const struct sampling *sampling = builder->query->sampling;
	const struct sampler *sideband = sampling_sideband(sampling);
	const uint64_t lost =
		gaps_between(&sampling->gaps, 0, builder->query->from_ns, builder->query->to_ns)
			.lost;

	if (sideband && sideband->failure != 0)
		note(builder, "Sampling is incomplete: %s.", sideband->reason.message);
	if (sampling->cgroup_id_problem) {
		builder->has_gaps = true;
		note(builder, "Sampling is incomplete: %s.", sampling->cgroup_id_problem);
	}
	/* The message names a cgroup, which may be another tenant's. */
	if (sampling->filter.walk_problem.message[0] != '\0' && !builder->query->for_tenant)
		note(builder, "Sampling may be incomplete: %s.",
		     sampling->filter.walk_problem.message);
	if (sampling->capability_problem.message[0] != '\0')
		note(builder, "%s.", sampling->capability_problem.message);
	if (lost > 0 && builder->query->for_tenant)
		note(builder,
		     "Records were lost, so short-lived processes may lack names or samples.");
	else if (lost > 0)
		note(builder,
		     "%" PRIu64 " records about processes and cgroups were lost, so "
		     "short-lived ones may lack names or samples.",
		     lost);
}

/* Whether a descendant of the requested path is sampled. length excludes a trailing slash. */
static bool samples_below(const struct query_builder *builder, size_t length)
{
	const struct sampled_cgroup *cgroup = NULL;

	TAILQ_FOREACH(cgroup, &builder->query->sampling->filter.cgroups, link)
		if ((cgroup->covered.kinds & builder->params->kinds) &&
		    strncmp(cgroup->path, builder->params->cgroup, length) == 0 &&
		    cgroup->path[length] == '/')
			return true;
	return false;
}

/* Lists the kinds' sections without the outermost brackets, as in "A], [B] or [C". */
static void list_sections(struct buffer *out, uint32_t kinds)
{
	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		if (!(kinds & sample_kind_mask(kind)))
			continue;
		kinds &= ~sample_kind_mask(kind);
		if (out->length > 0)
			buffer_puts(out, kinds != 0 ? "], [" : "] or [");
		buffer_puts(out, sample_kinds[kind].section);
	}
}

static int explain_absence(const struct query_builder *builder, struct pmud_error *error)
{
	const struct store_query_params *params = builder->params;
	_cleanup_(buffer_deinit) struct buffer sections = {};

	list_sections(&sections, params->kinds);

	const char *section = buffer_text(&sections);
	size_t length = strlen(params->cgroup);

	if (text_ends_with(params->cgroup, "/"))
		length--;
	if (params->tenant && builder->covered.kinds == 0)
		return error_set(
			error, -ENODATA,
			"%.200s is not sampled, or not for you: it takes a profile with [%s] "
			"whose [Access] admits you",
			params->cgroup, section);
	if (builder->covered.kinds == 0 && samples_below(builder, length))
		return error_set(
			error, -ENODATA,
			"%.200s is not sampled, but cgroups below it are: ask for '%.*s/**'",
			params->cgroup, (int)MIN(length, 200), params->cgroup);
	if (builder->covered.kinds == 0)
		return error_set(
			error, -ENODATA,
			"%.200s is not sampled: there is no such cgroup, or no profile with "
			"[%s] matches it; see 'pmuctl status', or sample it now with --for",
			params->cgroup, section);
	if (params->event)
		return error_set(error, -ENODATA, "%.200s has no samples of %.100s from [%s]; %s",
		                 params->cgroup, params->event, section,
		                 params->tenant ? "leave out --event"
		                                : "'pmuctl status' lists the events");
	return error_set(error, -ENODATA, "%.200s has no samples in that time, and gets no more",
	                 params->cgroup);
}

static int choose_event_sets(struct query_builder *builder, struct pmud_error *error)
{
	struct store_query *query = builder->query;
	const struct sampler *refused = NULL;
	uint64_t begun_ns = UINT64_MAX;

	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		if (!(builder->covered.kinds & sample_kind_mask(kind)))
			continue;

		const struct set_candidate chosen = choose_candidate(builder, kind);
		const struct sampler *sampler = chosen.sampler;

		if (chosen.n_streams == 0 && sampler && sampler->failure != 0 &&
		    sampler->n_cpu_events == 0) {
			refused = sampler;
			note(builder, "[%s] cannot run: %s.", sample_kinds[kind].section,
			     sampler->reason.message);
		} else if (chosen.event_set) {
			query->event_sets[kind] = chosen.event_set;
			begun_ns = MIN(begun_ns, chosen.first_ns);
			if (sampler)
				begun_ns = MIN(begun_ns,
				               MAX(sampler->started_ns, builder->covered_ns[kind]));
			note_gaps(builder, &chosen);
		}
	}

	if (begun_ns == UINT64_MAX && refused)
		return error_set(error, -ENODATA, "[%s] cannot run: %s",
		                 sample_kinds[refused->event_set.kind].section,
		                 refused->reason.message);
	if (begun_ns == UINT64_MAX)
		return explain_absence(builder, error);
	if (begun_ns >= query->to_ns)
		return error_set(
			error, -ENODATA,
			"%.200s was not sampled in that time: sampling began only %.1f s ago",
			builder->params->cgroup,
			seconds(builder->params->now_ns - MIN(builder->params->now_ns, begun_ns)));
	if (builder->params->span_ns > 0 && begun_ns > query->from_ns)
		note(builder, "Sampling began only %.1f s ago.",
		     seconds(builder->params->now_ns - begun_ns));
	query->from_ns = MAX(query->from_ns, begun_ns);
	return 0;
}

int store_query_init(struct store_query *query, struct sampling *sampling,
                     const struct store_query_params *params, struct pmud_error *error)
{
	_cleanup_(builder_deinit) struct query_builder builder = { .query = query,
		                                                   .params = params };
	const uint64_t now_ns = params->now_ns;
	const uint64_t kept_ns = sampling->store.span_ns;
	const uint64_t span_ns = params->span_ns > 0 ? MIN(params->span_ns, kept_ns) : kept_ns;
	int r = pattern_init(&builder.pattern, pattern_guess_kind(params->cgroup), params->cgroup,
	                     error);

	*query = (struct store_query){
		.sampling = sampling,
		.name = params->cgroup,
		.for_tenant = params->tenant != NULL,
		.cuts_sleeps = true,
		.from_ns = now_ns - MIN(now_ns, span_ns),
		.to_ns = MAX(params->to_ns ?: now_ns, now_ns - MIN(now_ns, span_ns)),
		.whole_ns = now_ns - MIN(now_ns, kept_ns),
		.wait_ns = WORKER_FETCH_WAIT_NS,
		.realtime_offset_ns = realtime_offset_ns(),
	};
	if (r < 0)
		return r == -ENOMEM ? r : -EINVAL;

	builder.pattern.lookup = name_table_lookup(sampling->host.names);
	match_live_cgroups(&builder);
	allow_for_eviction(&builder);
	gather_streams(&builder);
	if (is_past_deadline(&builder))
		return -ETIME;
	r = builder.failed ? error_oom(error) : choose_event_sets(&builder, error);
	if (r < 0) {
		query->whole_ns = MAX(query->whole_ns, sampling->store.cgroup_evicted_ns);
		return r;
	}
	keep_chosen(&builder);
	note_sideband(&builder);

	if (params->span_ns > kept_ns && !sampling->store.keeps_unsummed)
		note(&builder, "History= keeps only the last %.0f s.", seconds(kept_ns));
	if (query->n_streams == 0 && sampling->store.lost_ns <= query->from_ns)
		note(&builder, "No sample fell in %s in %s %.1f s%s.", params->cgroup,
		     params->to_ns > 0 ? "those" : "the last",
		     seconds(query->to_ns - query->from_ns),
		     builder.has_gaps ? "" : ": it was idle, or the rate is low");
	return builder.failed ? error_oom(error) : 0;
}

void store_query_write_json(const struct store_query *query, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer source = {};

	for (size_t kind = 0; kind < N_SAMPLE_KINDS; kind++)
		if (query->event_sets[kind])
			buffer_printf(&source, "%s%s, with %s", source.length > 0 ? "; " : "",
			              query->event_sets[kind]->name,
			              query->event_sets[kind]->description);
	json_write_string(out, "source", buffer_text(&source));
	json_write_count(out, "cgroups", query->n_cgroups);
	json_write_count(out, "fromNs", query->from_ns + query->realtime_offset_ns);
	json_write_count(out, "toNs", query->to_ns + query->realtime_offset_ns);
	if (query->to_ns - query->from_ns > query->missing.paused_ns)
		json_write_count(out, "durationNs",
		                 query->to_ns - query->from_ns - query->missing.paused_ns);
	if (query->for_tenant && query->missing.throttled > 0)
		json_write_null(out, "throttled");
	else
		json_write_count(out, "throttled", query->missing.throttled);
}
