#include "lib/report/evsel-filter.h"

#include "lib/report/analysis.h"

/* The key is the evsel's index. */
struct evsel_decision {
	struct hash_key key;
	const struct evsel *evsel;
	bool is_accepted;
};

void evsel_filter_init(struct evsel_filter *filter, const struct record_source *source,
                       enum sample_kind kind, const char *name)
{
	*filter = (struct evsel_filter){ source, kind, name, HASHMAP_OF(struct evsel_decision),
		                         NULL };
}

void evsel_filter_deinit(struct evsel_filter *filter)
{
	hashmap_deinit(&filter->decisions);
}

/* Whether the event has that name with modifiers or terms after it, or with a PMU around it. */
static bool is_variant_of(const struct evsel *evsel, const char *name)
{
	const char *slash = strchr(evsel->name, '/');
	const char *rest = text_after_fold(evsel->name, name);

	if (slash && (!rest || !strchr(":,/", *rest)))
		rest = text_after_fold(slash + 1, name);
	return rest && strchr(":,/", *rest);
}

/* A name matches its variants only if no event has exactly that name. */
static bool matches_name(const struct evsel_filter *filter, const struct evsel *evsel)
{
	if (!filter->name || text_equal(evsel->name, filter->name))
		return true;
	if (!is_variant_of(evsel, filter->name))
		return false;
	for (size_t i = 0; i < filter->source->n_events; i++)
		if (text_equal(filter->source->events[i]->name, filter->name))
			return false;
	return true;
}

/*
 * Higher is better. The scores must make a report on an exported file agree with the daemon's
 * report. The daemon knows which kind each event was opened for, and a file does not record that.
 */
static int score(const struct evsel *evsel, enum sample_kind kind)
{
	if (kind == SAMPLE_ANY)
		return 0;
	return evsel_is_dummy(evsel) ? -1 : analysis_kinds[kind]->score_evsel(evsel);
}

/*
 * Positive if evsel suits the kind of report better than other does. With equal scores, an event
 * that samples only stores is the worse one.
 */
static int compare_evsels(const struct evsel_filter *filter, const struct evsel *evsel,
                          const struct evsel *other)
{
	const int order = score(evsel, filter->kind) - score(other, filter->kind);

	return order != 0 ? order : evsel_samples_stores(other) - evsel_samples_stores(evsel);
}

/* Whether one report can be made from both events. */
static bool are_compatible(const struct evsel_filter *filter, const struct evsel *a,
                           const struct evsel *b)
{
	return score(a, filter->kind) == score(b, filter->kind) &&
	       (filter->kind == SAMPLE_ANY || analysis_kinds[filter->kind]->separates_evsels ||
	        evsel_counts_same(a, b));
}

/*
 * On a tie, the better event is the one that comes first in the source's list. Compatible events
 * all take the position of the first of them.
 */
static bool is_better(const struct evsel_filter *filter, const struct evsel *evsel,
                      const struct evsel *other)
{
	const int order = compare_evsels(filter, evsel, other);

	for (size_t i = 0; order == 0 && i < filter->source->n_events; i++) {
		if (are_compatible(filter, filter->source->events[i], other))
			return false;
		if (are_compatible(filter, filter->source->events[i], evsel))
			return true;
	}
	return order > 0;
}

/* The event that would be best if all had samples. NULL if none matches the name. */
static const struct evsel *best_of_all(const struct evsel_filter *filter)
{
	const struct evsel *best = NULL;

	for (size_t i = 0; i < filter->source->n_events; i++) {
		const struct evsel *evsel = filter->source->events[i];

		if (matches_name(filter, evsel) &&
		    (!best || compare_evsels(filter, evsel, best) > 0))
			best = evsel;
	}
	return best;
}

bool evsel_filter_accepts(const struct evsel_filter *filter, const struct evsel *evsel)
{
	return matches_name(filter, evsel) &&
	       are_compatible(filter, evsel, filter->best ? filter->best : best_of_all(filter));
}

bool evsel_filter_may_restart(const struct evsel_filter *filter)
{
	const struct record_source *source = filter->source;
	const struct evsel *best = best_of_all(filter);

	if (filter->kind == SAMPLE_ANY)
		return false;
	for (size_t i = 0; best && i < source->n_events; i++)
		if (!evsel_is_dummy(source->events[i]) && matches_name(filter, source->events[i]) &&
		    !are_compatible(filter, source->events[i], best))
			return true;
	/* A recording in pipe mode describes its events among its records. */
	return source->n_events == 0;
}

int evsel_filter_add(struct evsel_filter *filter, const struct evsel *evsel)
{
	struct evsel_decision *decision = hashmap_ensure(&filter->decisions, evsel->index, 0);
	const struct evsel *best = filter->best;

	if (!decision)
		return -ENOMEM;
	if (decision->evsel)
		return decision->is_accepted ? EVSEL_ACCEPTED : EVSEL_REJECTED;
	decision->evsel = evsel;
	if (!matches_name(filter, evsel))
		return EVSEL_REJECTED;
	if (!best || is_better(filter, evsel, best))
		filter->best = evsel;
	if (!best || are_compatible(filter, evsel, best)) {
		decision->is_accepted = true;
		return EVSEL_ACCEPTED;
	}
	if (filter->best != evsel)
		return EVSEL_REJECTED;
	for (size_t i = 0; i < filter->decisions.count; i++)
		((struct evsel_decision *)hashmap_at(&filter->decisions, i))->is_accepted = false;
	decision->is_accepted = true;
	return EVSEL_REPLACES_OTHERS;
}

int evsel_filter_note(const struct evsel_filter *filter, struct record_source *source)
{
	_cleanup_(buffer_deinit) struct buffer others = {};
	const struct evsel *ideal = best_of_all(filter);
	int r = 0;

	if (!filter->best || !ideal)
		return 0;
	for (size_t i = 0; i < filter->source->n_events; i++) {
		const struct evsel_decision *decision = hashmap_get(&filter->decisions, i, 0);

		if (decision && !decision->is_accepted && matches_name(filter, decision->evsel))
			buffer_printf(&others, "%s%s", others.length > 0 ? ", " : "",
			              decision->evsel->name);
	}
	if (!are_compatible(filter, ideal, filter->best))
		r = record_source_note(source, "%s has no samples, so those of %s are taken.",
		                       ideal->name, filter->best->name);
	if (r >= 0 && others.length > 0)
		r = record_source_note(
			source,
			"Samples of %s are of another kind and left out; --event picks them.",
			buffer_text(&others));
	return r < 0 ? r : buffer_status(&others);
}
