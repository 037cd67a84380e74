#include "cli/serve/self-events.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"

#include <inttypes.h>

#define NO_PARENT UINT32_MAX
/* Scrapes overlap by less than this. If a reading is older still, the clock has been set back. */
#define OVERLAP_MAX_NS (60 * NS_PER_S)

/* A profile's total of one event in one cgroup, as it was last read. */
struct self_source {
	struct hash_key key;
	int64_t value;
	/* Its places among the answer's values, and among the totals. */
	uint32_t index;
	uint32_t total;
	bool was_read;
};

/* By how much a source has risen since the last scrape. */
struct self_increase {
	uint64_t count;
	/* An enum pmud_state, or COUNTER_NO_STATE. */
	int32_t state;
	bool is_known;
	/* The source began after the last scrape, so it may lack some of the time since. */
	bool is_new;
};

/* One series. The key is the hash of the cgroup's path, and that of the event. */
struct self_total {
	struct hash_key key;
	/* Those of the first source, for their labels. */
	const struct label_set *set;
	const struct layout_column *column;
	/* The index of this event's total in the nearest cgroup above that has one. */
	uint32_t parent;
	/* Whether a source had a value in the last scrape. */
	bool is_known;
	uint64_t value;
	/*
	 * By how much the cgroups below are ahead of this one, because they were read a moment
	 * later or are estimates. It is taken off the next increase.
	 */
	uint64_t excess;
	/* These two are 0 between scrapes: the best source's, and that of the cgroups below. */
	struct self_increase increase;
	uint64_t increase_below;
};

static const struct metric_family family = {
	"pmud_self_events_total", "counter",
	"Events in a cgroup, without those of the counted cgroups below it, and once for all "
	"profiles. These series add up."
};

/* Times in which any task was stalled. Those of two cgroups overlap, and have no sum. */
static const char *const stall_labels[] = { ",event=\"cpu-stall\"", ",event=\"memory-stall\"",
	                                    ",event=\"io-stall\"" };
/* This is of a cgroup's own quota, and does not include the cgroups below. */
static const char throttled_label[] = ",event=\"throttled-time\"";

static void generation_init(struct self_generation *generation)
{
	*generation = (struct self_generation){ .totals = HASHMAP_OF(struct self_total),
		                                .sources = HASHMAP_OF(struct self_source) };
}

static void generation_deinit(struct self_generation *generation)
{
	hashmap_deinit(&generation->totals);
	hashmap_deinit(&generation->sources);
	series_layout_unref(generation->layout);
}

void self_events_init(struct self_events *events)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_REALTIME);

	*events = (struct self_events){};
	generation_init(&events->current);
	snprintf(events->start_label, sizeof(events->start_label),
	         ",exporter_start=\"%" PRIu64 "\"", now_ns / NS_PER_MS);
}

void self_events_deinit(struct self_events *events)
{
	generation_deinit(&events->current);
}

static bool label_is(struct label_text label, const char *text)
{
	return label.length == strlen(text) && memcmp(label.data, text, label.length) == 0;
}

static bool is_stall(struct label_text event)
{
	for (size_t i = 0; i < ARRAY_SIZE(stall_labels); i++)
		if (label_is(event, stall_labels[i]))
			return true;
	return false;
}

static bool is_counting(int32_t state)
{
	return state == PMUD_STATE_COUNTED || state == PMUD_STATE_ESTIMATED ||
	       state == PMUD_STATE_PARTIAL;
}

/*
 * Of two equally good sources the first stays, and not the one that rose more: taking the larger of
 * two estimates each time would add up to more than either.
 */
static bool is_better(const struct self_increase *a, const struct self_increase *b)
{
	if (a->is_known != b->is_known)
		return a->is_known;
	if (is_counting(a->state) != is_counting(b->state))
		return is_counting(a->state);
	if (a->is_new != b->is_new)
		return b->is_new;
	return a->is_new ? a->count > b->count : a->state < b->state;
}

static struct self_increase increase_of(const struct self_source *source, int64_t value,
                                        int32_t state)
{
	struct self_increase increase = { .state = state,
		                          .is_known = value != PMUD_UNKNOWN,
		                          .is_new = true };

	if (!increase.is_known || (source->was_read && source->value == PMUD_UNKNOWN))
		return increase;
	increase.is_new = !source->was_read || value < source->value;
	increase.count = (uint64_t)(increase.is_new ? value : value - source->value);
	return increase;
}

static uint32_t find_parent(const struct self_generation *next, const struct label_sets *sets,
                            const struct label_set *set, uint64_t event)
{
	const char *path = label_sets_string(sets, set->path);

	for (const struct label_set *above = set->prefix; above; above = above->prefix) {
		if (above->path.length == set->path.length ||
		    (above->path.length > 1 && path[above->path.length] != '/'))
			continue;

		const struct self_total *parent =
			hashmap_get(&next->totals, above->path_hash, event);

		if (parent)
			return hashmap_index(&next->totals, parent);
	}
	return NO_PARENT;
}

/* Where the next entries are expected in the last generation's tables. */
struct self_cursors {
	size_t source;
	size_t total;
};

/* Most entries come in the same order as before, and then need no look-up. */
static const void *find_earlier(const struct hashmap *map, size_t *cursor, struct hash_key key)
{
	const struct hash_key *entry = *cursor < map->count ? hashmap_at(map, *cursor) : NULL;

	if (entry && entry->a == key.a && entry->b == key.b) {
		++*cursor;
		return entry;
	}
	entry = hashmap_get(map, key.a, key.b);
	if (entry)
		*cursor = (size_t)hashmap_index(map, entry) + 1;
	return entry;
}

static void carry_over(struct self_total *total, const struct self_total *before)
{
	if (before) {
		total->value = before->value;
		total->excess = before->excess;
	}
}

/* Adds the sources of one profile in one cgroup to next, and the totals that it does not have. */
static int add_set(const struct self_generation *last, struct self_cursors *cursors,
                   struct self_generation *next, const struct label_set *set)
{
	const struct label_sets *sets = &next->layout->sets;
	const struct layout_profile *profile = series_layout_profile(next->layout, set);
	const uint64_t series =
		hash_add(hash_add(set->path_hash, profile->name_hash), set->cgroup_id);

	for (size_t c = 0; c < profile->n_columns; c++) {
		const struct layout_column *column = &profile->columns[c];
		const struct label_text label = label_span_text(&sets->pool, column->event);

		if (is_stall(label))
			continue;

		const uint64_t event = column->hash;
		struct self_source *source = hashmap_ensure(&next->sources, series, event);
		struct self_total *total = hashmap_ensure(&next->totals, set->path_hash, event);

		if (!source || !total)
			return -ENOMEM;

		const struct self_source *before =
			find_earlier(&last->sources, &cursors->source, source->key);

		if (before)
			*source = *before;
		source->index = (uint32_t)(set->first_value + c);
		source->total = hashmap_index(&next->totals, total);
		if (total->set)
			continue;
		total->set = set;
		total->column = column;
		total->parent = label_is(label, throttled_label)
		                        ? NO_PARENT
		                        : find_parent(next, sets, set, event);
		carry_over(total, find_earlier(&last->totals, &cursors->total, total->key));
	}
	return 0;
}

static int change_layout(struct self_events *events, struct series_layout *layout)
{
	_cleanup_(generation_deinit) struct self_generation next;
	const struct self_generation *last = &events->current;
	struct self_cursors cursors = {};

	generation_init(&next);
	next.layout = series_layout_ref(layout);
	/* A table that begins large enough is not rehashed as it fills. */
	while (next.sources.min_slots < 2 * layout->n_values)
		next.sources.min_slots *= 2;
	next.totals.min_slots = next.sources.min_slots;
	for (size_t i = 0; i < layout->sets.count; i++) {
		const struct label_set *set = &layout->sets.items[i];

		if (!set->is_device && add_set(last, &cursors, &next, set) < 0)
			return -ENOMEM;
	}
	generation_deinit(&events->current);
	events->current = next;
	generation_init(&next);
	return 0;
}

static void read_source(struct self_source *source, struct self_total *total,
                        const struct counter_metrics *metrics)
{
	const struct compact_value *value = &metrics->answer.values[source->index];
	const struct self_increase increase =
		increase_of(source, value->number, counter_metrics_detail(metrics, value)->state);

	source->value = value->number;
	source->was_read = true;
	if (is_better(&increase, &total->increase))
		total->increase = increase;
}

/* Returns what the total and those below it have gained together. */
static uint64_t advance(struct self_total *total)
{
	const struct self_increase *increase = &total->increase;
	const uint64_t taken = total->increase_below + total->excess;
	const uint64_t own = increase->count - MIN(increase->count, taken);

	total->value += own;
	/* A source that has missed events will not make up for them. */
	if (increase->is_new || !is_counting(increase->state))
		total->excess = 0;
	else
		total->excess = MIN(taken - MIN(taken, increase->count), total->increase_below);

	const uint64_t gained = own + total->increase_below;

	total->is_known = increase->is_known;
	total->increase = (struct self_increase){};
	total->increase_below = 0;
	return gained;
}

int self_events_update(struct self_events *events, const struct counter_metrics *metrics)
{
	const struct self_generation *current = &events->current;
	struct series_layout *layout = metrics->answer.layout;

	/* Of two scrapes at once, the earlier may end last. Its totals would look like resets. */
	if (metrics->time_ns < events->read_ns &&
	    events->read_ns - metrics->time_ns < OVERLAP_MAX_NS)
		return 0;
	if (layout != current->layout && change_layout(events, layout) < 0)
		return -ENOMEM;

	struct self_source *sources = (struct self_source *)current->sources.entries;
	struct self_total *totals = (struct self_total *)current->totals.entries;

	for (size_t i = 0; i < current->sources.count; i++)
		read_source(&sources[i], &totals[sources[i].total], metrics);
	for (size_t i = current->totals.count; i-- > 0;) {
		const uint64_t gained = advance(&totals[i]);

		if (totals[i].parent != NO_PARENT)
			totals[totals[i].parent].increase_below += gained;
	}
	events->read_ns = metrics->time_ns;
	return 0;
}

/* Writes either those of the totals from first up to end that are 0, or the others. */
static void write_totals(struct exposition *out, const struct self_events *events, size_t first,
                         size_t end, bool zeros)
{
	const struct self_generation *current = &events->current;
	const struct label_text start = { events->start_label, strlen(events->start_label) };
	const struct self_total *totals = (const struct self_total *)current->totals.entries;
	const struct label_set *set = NULL;

	for (size_t i = first; i < end; i++) {
		const struct self_total *total = &totals[i];

		if (!total->is_known || (total->value == 0) != zeros)
			continue;
		if (total->set != set) {
			set = total->set;
			exposition_set_common_labels(
				out,
				label_span_text(&current->layout->sets.pool, set->cgroup_labels),
				start);
		}
		exposition_common_count(out, total->column->tail, total->value);
	}
}

/* The totals are in the order of their sets. Those that are still 0 come last, in kept parts. */
void self_events_write(struct exposition *out, const struct self_events *events)
{
	const struct series_layout *layout = events->current.layout;
	const struct self_total *totals = (const struct self_total *)events->current.totals.entries;
	const size_t count = events->current.totals.count;

	exposition_begin_family(out, &family);
	write_totals(out, events, 0, count, false);
	for (size_t g = 0, end = 0; end < count; g++) {
		const struct set_group *group = &layout->groups[g];
		const size_t first = end;
		uint64_t zeros = 0;

		for (; end < count && totals[end].set < layout->sets.items + group->end; end++)
			if (totals[end].is_known && totals[end].value == 0)
				zeros = hash_add(hash_add(zeros, totals[end].set->labels_hash),
				                 totals[end].key.b);
		if (zeros == 0 || !exposition_begin_part(out, group->hash, zeros))
			continue;
		write_totals(out, events, first, end, true);
		exposition_end_part(out);
	}
}
