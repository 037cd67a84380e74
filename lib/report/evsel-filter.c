#include "lib/report/evsel-filter.h"

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/sample/evsel.h"

struct verdict {
	struct hash_key key;
	const struct evsel *event;
	bool is_taken;
};

void evsel_filter_init(struct evsel_filter *choice, const struct record_source *source,
                       enum sample_kind purpose, const char *name)
{
	*choice = (struct evsel_filter){ source, purpose, name, HASHMAP_OF(struct verdict), NULL };
}

void evsel_filter_deinit(struct evsel_filter *choice)
{
	hashmap_deinit(&choice->verdicts);
}

static bool has_namesake(const struct evsel_filter *choice)
{
	for (size_t i = 0; choice->name && i < choice->source->n_events; i++)
		if (text_equal(choice->source->events[i]->name, choice->name))
			return true;
	return false;
}

/* A name stands for its variants only where no event has that very name. */
static bool is_named(const struct evsel *event, const char *name, bool exactly)
{
	if (!name || exactly)
		return !name || text_equal(event->name, name);

	const char *slash = strchr(event->name, '/');
	const char *rest = text_after_fold(event->name, name);

	if (slash && (!rest || !strchr(":,/", *rest)))
		rest = text_after_fold(slash + 1, name);
	return rest && strchr(":,/", *rest);
}

/* perf record -d asks every event for addresses, also those that never have one. */
static bool tells_of_memory(const struct evsel *event)
{
	const struct perf_event_attr *attr = &event->attr;

	return (attr->sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC)) &&
	       !evsel_is_clock(event) && (attr->type != PERF_TYPE_HARDWARE || attr->precise_ip > 0);
}

/* Higher is better. A file's reports must agree with the daemon's, which knows each one's kind. */
static int fitness(const struct evsel *event, enum sample_kind purpose)
{
	const bool is_memory = tells_of_memory(event);
	const bool is_branches = evsel_has_branch_stack(event);

	if (purpose == SAMPLE_ANY)
		return 0;
	if (evsel_is_dummy(event))
		return -1;
	if (purpose == SAMPLE_MEMORY)
		return is_memory;
	if (purpose == SAMPLE_BRANCHES)
		return is_branches ? 1 + !!(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY)
		                   : 0;
	return 4 * evsel_has_callchain(event) + 2 * !is_memory + !is_branches;
}

static bool is_wanted(const struct evsel_filter *choice, const struct evsel *event)
{
	return is_named(event, choice->name, has_namesake(choice));
}

/* Positive if the event suits better than its rival. Where both fit, loads come before stores. */
static int lead_over(const struct evsel_filter *choice, const struct evsel *event,
                     const struct evsel *rival)
{
	const int lead = fitness(event, choice->purpose) - fitness(rival, choice->purpose);

	return lead != 0 ? lead : evsel_samples_stores(rival) - evsel_samples_stores(event);
}

static bool go_together(const struct evsel_filter *choice, const struct evsel *a,
                        const struct evsel *b)
{
	return fitness(a, choice->purpose) == fitness(b, choice->purpose) &&
	       (choice->purpose == SAMPLE_ANY || choice->purpose == SAMPLE_MEMORY ||
	        evsel_counts_same(a, b));
}

/* Between equals the source's order decides, in which events that go together count as one. */
static bool is_better(const struct evsel_filter *choice, const struct evsel *event,
                      const struct evsel *rival)
{
	const int lead = lead_over(choice, event, rival);

	for (size_t i = 0; lead == 0 && i < choice->source->n_events; i++) {
		if (go_together(choice, choice->source->events[i], rival))
			return false;
		if (go_together(choice, choice->source->events[i], event))
			return true;
	}
	return lead > 0;
}

/* The event that would be taken if all had samples. NULL if none has the name. */
static const struct evsel *best_of_all(const struct evsel_filter *choice)
{
	const bool exactly = has_namesake(choice);
	const struct evsel *best = NULL;

	for (size_t i = 0; i < choice->source->n_events; i++) {
		const struct evsel *event = choice->source->events[i];

		if (is_named(event, choice->name, exactly) &&
		    (!best || lead_over(choice, event, best) > 0))
			best = event;
	}
	return best;
}

bool evsel_filter_accepts(const struct evsel_filter *choice, const struct evsel *event)
{
	return is_wanted(choice, event) &&
	       go_together(choice, event, choice->best ? choice->best : best_of_all(choice));
}

bool evsel_filter_may_restart(const struct evsel_filter *choice)
{
	const struct record_source *source = choice->source;
	const struct evsel *best = best_of_all(choice);
	const bool exactly = has_namesake(choice);

	if (choice->purpose == SAMPLE_ANY)
		return false;
	for (size_t i = 0; best && i < source->n_events; i++)
		if (!evsel_is_dummy(source->events[i]) &&
		    is_named(source->events[i], choice->name, exactly) &&
		    !go_together(choice, source->events[i], best))
			return true;
	/* A recording in pipe mode describes its events among its records. */
	return source->n_events == 0;
}

int evsel_filter_add(struct evsel_filter *choice, const struct evsel *event)
{
	struct verdict *verdict = hashmap_ensure(&choice->verdicts, event->index, 0);
	const struct evsel *best = choice->best;

	if (!verdict)
		return -ENOMEM;
	if (verdict->event)
		return verdict->is_taken ? EVSEL_ACCEPTED : EVSEL_REJECTED;
	verdict->event = event;
	if (!is_wanted(choice, event))
		return EVSEL_REJECTED;
	if (!best || is_better(choice, event, best))
		choice->best = event;
	if (!best || go_together(choice, event, best)) {
		verdict->is_taken = true;
		return EVSEL_ACCEPTED;
	}
	if (choice->best != event)
		return EVSEL_REJECTED;
	for (size_t i = 0; i < choice->verdicts.count; i++)
		((struct verdict *)hashmap_at(&choice->verdicts, i))->is_taken = false;
	verdict->is_taken = true;
	return EVSEL_REPLACES_OTHERS;
}

int evsel_filter_note(const struct evsel_filter *choice, struct record_source *source)
{
	_cleanup_(buffer_deinit) struct buffer others = {};
	const bool exactly = has_namesake(choice);
	const struct evsel *ideal = best_of_all(choice);
	int r = 0;

	if (!choice->best || !ideal)
		return 0;
	for (size_t i = 0; i < choice->source->n_events; i++) {
		const struct verdict *verdict = hashmap_get(&choice->verdicts, i, 0);

		if (verdict && !verdict->is_taken &&
		    is_named(verdict->event, choice->name, exactly))
			buffer_printf(&others, "%s%s", others.length > 0 ? ", " : "",
			              verdict->event->name);
	}
	if (!go_together(choice, ideal, choice->best))
		r = record_source_note(source, "%s has no samples, so those of %s are taken.",
		                       ideal->name, choice->best->name);
	if (r >= 0 && others.length > 0)
		r = record_source_note(
			source,
			"Samples of %s are of another kind and left out; --event picks them.",
			buffer_text(&others));
	return r < 0 ? r : buffer_status(&others);
}
