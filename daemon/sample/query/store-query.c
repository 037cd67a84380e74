#include "daemon/sample/query/store-query.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"

#include <inttypes.h>

/* An origin that has samples in the cgroups and the time that were asked for. */
struct candidate {
	const struct event_set *event_set;
	/* NULL if no profile asks for it any more. */
	const struct sampler *sampler;
	size_t n_tracks;
	uint64_t first_ns;
};

struct search {
	struct store_query *store_query;
	const struct store_query_params *query;
	struct pattern pattern;
	/* Of the live cgroups that the pattern names. */
	struct cover cover;
	/* The earliest of theirs, or 0 if there is none. */
	uint64_t covered_ns[N_SAMPLE_KINDS];
	struct candidate *candidates;
	size_t n_candidates;
	/* Samples may be missing, so a lack of them says nothing of the cgroup. */
	bool has_gaps;
	bool failed;
};

#define note(search, ...) \
	((search)->failed |= text_list_add(&(search)->store_query->notes, __VA_ARGS__) < 0)

static void search_deinit(struct search *search)
{
	pattern_deinit(&search->pattern);
	free(search->candidates);
}

void store_query_deinit(struct store_query *store_query)
{
	free(store_query->tracks);
	text_list_deinit(&store_query->notes);
	*store_query = (struct store_query){};
}

static double seconds(uint64_t ns)
{
	return (double)ns / (double)NS_PER_S;
}

static bool is_late(const struct search *search)
{
	return search->query->deadline_ns != 0 &&
	       clock_now_ns(CLOCK_THREAD_CPUTIME_ID) > search->query->deadline_ns;
}

/* Every cgroup that has any bearing on the excerpt has come through here. */
static struct cover cover_named(const struct search *search, const char *path, uint64_t id)
{
	if (is_late(search))
		return (struct cover){};

	struct cover cover = coverage_named_by(&search->store_query->sampling->coverage,
	                                       search->query->tenant, path, id, &search->pattern);

	cover.kinds &= search->query->kinds;
	return cover;
}

static void survey_members(struct search *search)
{
	const struct sampled_cgroup *member = NULL;

	TAILQ_FOREACH(member, &search->store_query->sampling->filter.cgroups, link) {
		const struct cover named = cover_named(search, member->path, member->id);
		const uint32_t kinds = named.kinds & member->cover.kinds;

		for (size_t kind = 0; kind < N_SAMPLE_KINDS; kind++) {
			uint64_t *earliest_ns = &search->covered_ns[kind];

			if ((kinds >> kind & 1) &&
			    (*earliest_ns == 0 || member->covered_ns[kind] < *earliest_ns))
				*earliest_ns = member->covered_ns[kind];
		}
		search->cover.kinds |= kinds;
		search->cover.samplers |= kinds != 0 ? named.samplers & member->cover.samplers : 0;
	}
}

/*
 * Shares and rates hold only for a time of which no sample is missing, so a sum is cut to that.
 * With several kinds nothing is summed, and one kind's loss must not cost the others' samples.
 */
static void allow_for_eviction(struct search *search)
{
	struct store_query *store_query = search->store_query;
	const bool is_cut = __builtin_popcount(search->query->kinds) == 1;
	const struct shelf *shelf = NULL;
	uint64_t evicted_ns = 0;

	LIST_FOREACH(shelf, &store_query->sampling->archive.shelves, link)
		for (size_t kind = 0; kind < N_SAMPLE_KINDS; kind++)
			if (shelf->evicted_ns[kind] > evicted_ns &&
			    (cover_named(search, shelf->path, shelf->cgroup_id).kinds >> kind & 1))
				evicted_ns = shelf->evicted_ns[kind];
	if (evicted_ns <= store_query->from_ns)
		return;

	const uint64_t whole_ns = MIN(evicted_ns + 1, store_query->to_ns);

	note(search,
	     "Only the last %.1f s are %s: older samples were dropped to stay within "
	     "HistoryMemoryMax=.",
	     seconds(store_query->to_ns - whole_ns), is_cut ? "covered" : "whole");
	if (is_cut)
		store_query->from_ns = whole_ns;
}

static const struct sampler *find_sampler(const struct sampling *sampling, uint64_t identity)
{
	for (size_t i = 0; i < SAMPLERS_MAX; i++)
		if (sampling->samplers[i] && sampling->samplers[i]->event_set.identity == identity)
			return sampling->samplers[i];
	return NULL;
}

static void nominate(struct search *search, const struct track *track)
{
	const struct event_set *event_set = &track->desc->event_set;
	struct candidate *candidate = NULL;

	for (size_t i = 0; i < search->n_candidates; i++)
		if (search->candidates[i].event_set->identity == event_set->identity)
			candidate = &search->candidates[i];
	if (!candidate) {
		candidate = ARRAY_APPEND(search->candidates, search->n_candidates);
		search->failed |= !candidate;
		if (!candidate)
			return;
		*candidate = (struct candidate){
			event_set, find_sampler(search->store_query->sampling, event_set->identity),
			0, UINT64_MAX
		};
	}
	candidate->n_tracks++;
	candidate->first_ns = MIN(candidate->first_ns, track->oldest->first_ns);
}

static bool is_asked_for(const struct store_query_params *query, const struct event_set *event_set,
                         const char *name)
{
	return !query->event || text_equal(query->event, event_set->name) ||
	       text_equal(query->event, name);
}

/* Another profile may sample another event in the same cgroup. */
static bool is_sampled_by(const struct search *search, const struct event_desc *desc,
                          uint32_t samplers)
{
	const struct sampler *sampler =
		find_sampler(search->store_query->sampling, desc->event_set.identity);

	return sampler && (sampler->bit & samplers);
}

static void gather_tracks(struct search *search)
{
	struct store_query *store_query = search->store_query;
	const struct shelf *shelf = NULL;

	LIST_FOREACH(shelf, &store_query->sampling->archive.shelves, link) {
		const struct cover named = cover_named(search, shelf->path, shelf->cgroup_id);
		const uint32_t kinds = named.kinds;

		for (const struct track *track = LIST_FIRST(&shelf->tracks); track;
		     track = LIST_NEXT(track, link)) {
			const struct event_desc *desc = track->desc;
			const struct track **slot = NULL;

			if (store_query->for_tenant && !is_sampled_by(search, desc, named.samplers))
				continue;
			search->cover.kinds |= kinds & 1U << desc->event_set.kind;
			if (!(kinds >> desc->event_set.kind & 1) ||
			    track->newest->last_ns < store_query->from_ns ||
			    !is_asked_for(search->query, &desc->event_set, desc->name))
				continue;
			slot = ARRAY_APPEND(store_query->tracks, store_query->n_tracks);
			search->failed |= !slot;
			if (slot)
				*slot = track;
			nominate(search, track);
		}
	}
}

static bool is_better(const struct candidate *a, const struct candidate *b)
{
	if (!a->sampler != !b->sampler)
		return a->sampler;
	if (a->n_tracks != b->n_tracks)
		return a->n_tracks > b->n_tracks;
	return strcmp(a->event_set->name, b->event_set->name) < 0;
}

/* With no samples to go by: the sampler that would have given them, be it only to say why not. */
static struct candidate stand_by(const struct search *search, enum sample_kind kind)
{
	struct candidate best = { .first_ns = UINT64_MAX };

	for (size_t i = 0; i < SAMPLERS_MAX; i++) {
		const struct sampler *sampler = search->store_query->sampling->samplers[i];
		bool asked = false;

		if (!sampler || sampler->event_set.kind != kind ||
		    !(search->cover.samplers & sampler->bit))
			continue;
		for (size_t e = 0; e < MAX(sampler->recipe.n_events, 1); e++)
			asked |= is_asked_for(search->query, &sampler->event_set,
			                      sampler->recipe.events[e].name);
		if (asked && (!best.sampler || best.sampler->failure != 0)) {
			best.event_set = &sampler->event_set;
			best.sampler = sampler;
		}
	}
	return best;
}

static struct candidate elect(struct search *search, enum sample_kind kind)
{
	const struct candidate *best = NULL;

	for (size_t i = 0; i < search->n_candidates; i++)
		if (search->candidates[i].event_set->kind == kind &&
		    (!best || is_better(&search->candidates[i], best)))
			best = &search->candidates[i];
	for (size_t i = 0; i < search->n_candidates; i++)
		if (search->candidates[i].event_set->kind == kind && &search->candidates[i] != best)
			note(search, "Samples of %s are left out; --event picks them.",
			     search->candidates[i].event_set->name);
	return best ? *best : stand_by(search, kind);
}

static void note_gaps(struct search *search, const struct candidate *chosen)
{
	struct store_query *store_query = search->store_query;
	const struct sampling *sampling = store_query->sampling;
	const struct sampler *sampler = chosen->sampler;
	const char *name = chosen->event_set->name;
	struct gap_counts gap =
		gaps_since(&sampling->gaps, chosen->event_set->identity, store_query->from_ns);

	if (sampler && sampling->context.paused && event_selection_uses_hardware(&sampler->recipe))
		gap.paused_ns +=
			store_query->to_ns - MAX(sampling->paused_ns, store_query->from_ns);
	store_query->missing.lost += gap.lost;
	store_query->missing.throttled += gap.throttled;

	const uint64_t span_ns =
		store_query->to_ns -
		MAX(store_query->from_ns, MIN(chosen->first_ns, sampler ? sampler->started_ns : 0));
	const bool has_waited = gap.waited_ns > span_ns / 100;

	search->has_gaps |= has_waited || gap.paused_ns > 0 || gap.lost > 0 ||
	                    (sampler && sampler->health.reason);
	if (gap.multiplexed)
		note(search,
		     "%s took turns with other events on the hardware for some of this time, and "
		     "the periods of the samples from then are scaled up.",
		     name);
	if (has_waited)
		note(search,
		     "Other events kept %s off the hardware for up to %.1f s on a CPU; the sums "
		     "lack whatever ran there meanwhile.",
		     name, seconds(MIN(gap.waited_ns, span_ns)));
	if (gap.paused_ns > 0)
		note(search, "Sampling of %s paused for %.1f s, while the hardware was lent out.",
		     name, seconds(gap.paused_ns));
	/* A ring serves every cgroup, and the kernel does not say whose samples it has dropped. */
	if (gap.lost > 0)
		note(search, "Some of the host's samples of %s were lost, perhaps some of these.",
		     name);
	if (gap.throttled > 0 && store_query->for_tenant)
		note(search, "The kernel throttled %s.", name);
	else if (gap.throttled > 0)
		note(search, "The kernel throttled %s %" PRIu64 " times; lower its rate.", name,
		     gap.throttled);
	if (!sampler)
		note(search, "No profile samples %s any more.", name);
	else if (sampler->health.reason && sampler->health.state != SAMPLER_PAUSED)
		note(search, "Sampling is incomplete: %s.", sampler->health.reason);
	if (sampler && sampler->slowdown > 1)
		note(search,
		     "CPUBudget= has slowed %s to 1/%" PRIu32
		     " of its rate, which the weights allow for.",
		     name, sampler->slowdown);
}

/* Keeps the tracks of the chosen origins. Those of one shelf are neighbours. */
static void keep_chosen(struct search *search)
{
	struct store_query *store_query = search->store_query;
	const struct archive *archive = &store_query->sampling->archive;
	uint64_t vanished_ns = archive->share_vanished_ns;
	size_t kept = 0;

	for (size_t i = 0; i < store_query->n_tracks; i++) {
		const struct track *track = store_query->tracks[i];
		const struct event_set *event_set = &track->desc->event_set;

		if (store_query->event_sets[event_set->kind]->identity != event_set->identity)
			continue;
		store_query->n_cgroups +=
			kept == 0 || track->shelf != store_query->tracks[kept - 1]->shelf;
		store_query->tracks[kept++] = track;
		vanished_ns = MAX(vanished_ns, track->shelf->share->shelf_vanished_ns);
	}
	store_query->n_tracks = kept;

	if ((kept > 0 ? vanished_ns : archive->shelf_vanished_ns) > store_query->from_ns)
		note(search, "%s",
		     store_query->for_tenant
		             ? "HistoryMemoryMax= is too small, so samples may be missing."
		             : "HistoryMemoryMax= is too small for so many cgroups: some have had "
		               "all "
		               "their samples dropped.");
}

static void note_sideband(struct search *search)
{
	const struct sampling *sampling = search->store_query->sampling;
	const struct sampler *sideband = sampling_sideband(sampling);
	const uint64_t lost = gaps_since(&sampling->gaps, 0, search->store_query->from_ns).lost;

	search->has_gaps |= sampling->cgroup_id_problem != NULL;
	if (sideband && sideband->failure != 0)
		note(search, "Sampling is incomplete: %s.", sideband->reason.message);
	if (sampling->cgroup_id_problem)
		note(search, "Sampling is incomplete: %s.", sampling->cgroup_id_problem);
	/* It names a cgroup, which may be another's. */
	if (sampling->filter.trouble.message[0] != '\0' && !search->store_query->for_tenant)
		note(search, "Sampling may be incomplete: %s.", sampling->filter.trouble.message);
	if (sampling->lack.message[0] != '\0')
		note(search, "%s.", sampling->lack.message);
	if (lost > 0 && search->store_query->for_tenant)
		note(search,
		     "Records were lost, so short-lived processes may lack names or samples.");
	else if (lost > 0)
		note(search,
		     "%" PRIu64
		     " records about processes and cgroups were lost, so short-lived ones "
		     "may lack names or samples.",
		     lost);
}

/* length is that of the asked path, without a last slash. */
static bool samples_below(const struct search *search, size_t length)
{
	const struct sampled_cgroup *member = NULL;

	TAILQ_FOREACH(member, &search->store_query->sampling->filter.cgroups, link)
		if ((member->cover.kinds & search->query->kinds) &&
		    strncmp(member->path, search->query->cgroup, length) == 0 &&
		    member->path[length] == '/')
			return true;
	return false;
}

static int explain_absence(const struct search *search, struct pmud_error *error)
{
	const struct store_query_params *query = search->query;
	const enum sample_kind kind = (enum sample_kind)__builtin_ctz(query->kinds);
	const char *section = query->kinds == 1U << kind ? sample_kinds[kind].section
	                                                 : "Memory], [Branches] or [Stacks";
	size_t length = strlen(query->cgroup);

	length -= length > 0 && query->cgroup[length - 1] == '/';
	if (query->tenant && search->cover.kinds == 0)
		return error_set(
			error, -ENODATA,
			"%.200s is not sampled, or not for you: it takes a profile with [%s] "
			"whose [Access] admits you",
			query->cgroup, section);
	if (search->cover.kinds == 0 && samples_below(search, length))
		return error_set(
			error, -ENODATA,
			"%.200s is not sampled, but cgroups below it are: ask for '%.*s/**'",
			query->cgroup, (int)MIN(length, 200), query->cgroup);
	if (search->cover.kinds == 0)
		return error_set(
			error, -ENODATA,
			"%.200s is not sampled: there is no such cgroup, or no profile with "
			"[%s] matches it; see 'pmuctl status', or sample it now with --for",
			query->cgroup, section);
	if (query->event)
		return error_set(error, -ENODATA, "%.200s has no samples of %.100s from [%s]; %s",
		                 query->cgroup, query->event, section,
		                 query->tenant ? "leave out --event"
		                               : "'pmuctl status' lists the events");
	return error_set(error, -ENODATA, "%.200s has no samples in that time, and gets no more",
	                 query->cgroup);
}

static int choose_origins(struct search *search, struct pmud_error *error)
{
	struct store_query *store_query = search->store_query;
	const struct sampler *refused = NULL;
	uint64_t begun_ns = UINT64_MAX;

	for (enum sample_kind kind = 0; kind < N_SAMPLE_KINDS; kind++) {
		if (!(search->cover.kinds >> kind & 1))
			continue;

		const struct candidate chosen = elect(search, kind);
		const struct sampler *sampler = chosen.sampler;

		if (chosen.n_tracks == 0 && sampler && sampler->failure != 0 &&
		    sampler->n_outlets == 0) {
			refused = sampler;
			note(search, "[%s] cannot run: %s.", sample_kinds[kind].section,
			     sampler->reason.message);
		} else if (chosen.event_set) {
			store_query->event_sets[kind] = chosen.event_set;
			begun_ns = MIN(begun_ns, chosen.first_ns);
			if (sampler)
				begun_ns = MIN(begun_ns,
				               MAX(sampler->started_ns, search->covered_ns[kind]));
			note_gaps(search, &chosen);
		}
	}

	if (begun_ns == UINT64_MAX && refused)
		return error_set(error, -ENODATA, "[%s] cannot run: %s",
		                 sample_kinds[refused->event_set.kind].section,
		                 refused->reason.message);
	if (begun_ns == UINT64_MAX)
		return explain_absence(search, error);
	if (search->query->span_ns > 0 && begun_ns > store_query->from_ns)
		note(search, "Sampling began only %.1f s ago.",
		     seconds(store_query->to_ns - begun_ns));
	store_query->from_ns = MAX(store_query->from_ns, begun_ns);
	return 0;
}

int store_query_init(struct store_query *store_query, struct sampling *sampling,
                     const struct store_query_params *query, struct pmud_error *error)
{
	_cleanup_(search_deinit) struct search search = { .store_query = store_query,
		                                          .query = query };
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const uint64_t kept_ns = sampling->archive.span_ns;
	const uint64_t span_ns = query->span_ns > 0 ? MIN(query->span_ns, kept_ns) : kept_ns;
	int r = pattern_init(&search.pattern, pattern_guess_kind(query->cgroup), query->cgroup,
	                     error);

	*store_query = (struct store_query){
		.sampling = sampling,
		.name = query->cgroup,
		.for_tenant = query->tenant != NULL,
		.from_ns = now_ns - MIN(now_ns, span_ns),
		.to_ns = now_ns,
		.realtime_offset_ns = clock_now_ns(CLOCK_REALTIME) - clock_now_ns(CLOCK_MONOTONIC),
	};
	if (r < 0)
		return r == -ENOMEM ? r : -EINVAL;

	survey_members(&search);
	allow_for_eviction(&search);
	gather_tracks(&search);
	if (is_late(&search))
		return -ETIME;
	r = search.failed ? error_oom(error) : choose_origins(&search, error);
	if (r < 0)
		return r;
	keep_chosen(&search);
	note_sideband(&search);

	if (query->span_ns > kept_ns)
		note(&search, "History= keeps only the last %.0f s.", seconds(kept_ns));
	if (store_query->n_tracks == 0 &&
	    sampling->archive.shelf_vanished_ns <= store_query->from_ns)
		note(&search, "No sample fell in %s in the last %.1f s%s.", query->cgroup,
		     seconds(store_query->to_ns - store_query->from_ns),
		     search.has_gaps ? "" : ": it was idle, or the rate is low");
	return search.failed ? error_oom(error) : 0;
}

void store_query_write_json(const struct store_query *store_query, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer source = {};

	for (size_t kind = 0; kind < N_SAMPLE_KINDS; kind++)
		if (store_query->event_sets[kind])
			buffer_printf(&source, "%s%s, with %s", source.length > 0 ? "; " : "",
			              store_query->event_sets[kind]->name,
			              store_query->event_sets[kind]->description);
	json_write_string(out, "source", buffer_text(&source));
	json_write_count(out, "cgroups", store_query->n_cgroups);
	json_write_count(out, "fromNs", store_query->from_ns + store_query->realtime_offset_ns);
	json_write_count(out, "toNs", store_query->to_ns + store_query->realtime_offset_ns);
	if (store_query->for_tenant && store_query->missing.throttled > 0)
		json_write_null(out, "throttled");
	else
		json_write_count(out, "throttled", store_query->missing.throttled);
}
