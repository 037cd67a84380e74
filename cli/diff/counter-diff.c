#include "cli/diff/counter-diff.h"

#include "cli/common/cgroup-label.h"
#include "lib/base/array.h"
#include "lib/base/json-writer.h"
#include "lib/client/counter-state.h"

#include <math.h>

/* The chance of listing any series by mistake. It is divided among all that are tested. */
#define FALSE_ALARM_CHANCE 0.01
/* A smaller change, as a part of the larger value, is of no interest however sure it is. */
#define CHANGE_MIN 0.05
/* A burst makes the mean three times what it is on the other side, and is not tiny. */
#define BURST_CHANGE_MIN (2.0 / 3)
#define BURST_EVENTS_MIN 1000
#define BURST_NS_PER_S_MIN 1e7
/* An interval is used if it has this much of its length inside the window. */
#define INSIDE_MIN 0.9

enum {
	INTERVALS_MIN = 3
};

enum series_verdict {
	VERDICT_CHANGED,
	VERDICT_SAME,
	/* There are too few intervals with a whole value, or the change is in too few of them. */
	VERDICT_UNSURE,
};

/* One event or metric of one cgroup. A side that lacks it has NULL. */
struct series_pair {
	const struct time_series *series[N_SIDES];
	/* The later side that has it. */
	enum diff_side side;
	enum series_verdict verdict;
	double score;
};

struct counter_comparison {
	const struct series_set *sets;
	const struct counter_diff_options *options;
	struct series_pair *pairs;
	size_t n_pairs;
	struct interval_value *values[N_SIDES];
	struct buffer out;
};

/* The sum of one event's rates over all cgroups. The key is the name and the side. */
struct event_total {
	struct hash_key key;
	double rate;
};

static void comparison_deinit(struct counter_comparison *comparison)
{
	free(comparison->pairs);
	for (size_t i = 0; i < N_SIDES; i++)
		free(comparison->values[i]);
	buffer_deinit(&comparison->out);
}

/* The owner with that path or else, as after a container's restart, the only one with that name. */
static const struct series_owner *find_same_owner(const struct series_set *set,
                                                  const struct series_owner *wanted)
{
	const struct series_owner *found =
		series_set_find_owner(set, wanted->profile, wanted->name);

	if (found || !container_names_any(&wanted->names))
		return found;
	for (size_t i = 0; i < set->owners.count; i++) {
		const struct series_owner *owner = hashmap_at(&set->owners, i);

		if (!text_equal(owner->label, wanted->label) ||
		    !text_equal(owner->profile, wanted->profile))
			continue;
		if (found)
			return NULL;
		found = owner;
	}
	return found;
}

static const struct time_series *find_counterpart(const struct series_set sets[N_SIDES],
                                                  enum diff_side side,
                                                  const struct time_series *series)
{
	const struct series_set *other = &sets[!side];
	const struct series_owner *owner = series_owner_of(&sets[side], series);
	/* Where each side has but one cgroup, its name may differ, as a new container's does. */
	const bool is_only = sets[side].owners.count == 1 && other->owners.count == 1;
	const struct series_owner *counterpart = find_same_owner(other, owner);

	if (counterpart && find_same_owner(&sets[side], counterpart) != owner)
		counterpart = NULL;
	return series_set_find(other, is_only ? hashmap_at(&other->owners, 0) : counterpart,
	                       series->name, series->is_metric);
}

static int make_pairs(struct counter_comparison *comparison, enum diff_side side)
{
	const struct series_set *set = &comparison->sets[side];

	for (size_t i = 0; i < set->series.count; i++) {
		const struct time_series *series = hashmap_at(&set->series, i);
		const struct time_series *other = find_counterpart(comparison->sets, side, series);
		const bool has_value =
			isfinite(series->mean.value) || (other && isfinite(other->mean.value));

		if ((other && side == SIDE_BEFORE) || !has_value ||
		    !series_name_is_chosen(comparison->options->names, series->name))
			continue;

		struct series_pair *pair = ARRAY_APPEND(comparison->pairs, comparison->n_pairs);

		if (!pair)
			return -ENOMEM;
		pair->side = side;
		pair->series[side] = series;
		pair->series[!side] = other;
	}
	return 0;
}

static bool is_inside(const struct series_interval *interval, const struct time_window *window)
{
	const double from_ns = (double)MAX(interval->from_ns, window->from_ns);
	const double to_ns = (double)MIN(interval->to_ns, window->to_ns ?: UINT64_MAX);

	return to_ns - from_ns >= INSIDE_MIN * (double)(interval->to_ns - interval->from_ns);
}

/* The intervals that have a whole value, and if window is not NULL, that lie inside it. */
static struct measured_side collect(struct counter_comparison *comparison, enum diff_side side,
                                    const struct time_series *series,
                                    const struct time_window *window)
{
	const struct series_set *set = &comparison->sets[side];
	struct measured_side measured = { .intervals = comparison->values[side] };
	double seconds = 0;

	for (size_t i = 0; i < series->n_points; i++) {
		const struct series_point point = series_at(series, i);

		if (!isfinite(point.value) || !counter_state_is_complete(point.state) ||
		    (window && !is_inside(&set->intervals[i], window)))
			continue;
		comparison->values[side][measured.count++] =
			(struct interval_value){ point.value, set->intervals[i].seconds };
		seconds += set->intervals[i].seconds;
	}
	/* A count of rare events is not known better than Poisson's law allows. */
	if (!series->is_metric && *series->unit == '\0' && seconds > 0)
		measured.variance_min = series->mean.value / seconds;
	return measured;
}

static double mean_or_0(const struct time_series *series)
{
	return series && isfinite(series->mean.value) ? series->mean.value : 0;
}

static double relative_change(const struct series_pair *pair)
{
	const double before = mean_or_0(pair->series[SIDE_BEFORE]);
	const double after = mean_or_0(pair->series[SIDE_AFTER]);

	return before == after ? 0 : fabs(after - before) / MAX(fabs(before), fabs(after));
}

/* A cgroup that came or went is a change, which its first counter shows once. */
static enum series_verdict judge_one_sided(const struct counter_comparison *comparison,
                                           const struct series_pair *pair)
{
	const struct series_set *set = &comparison->sets[pair->side];
	const struct time_series *series = pair->series[pair->side];
	const struct time_series *first = series_first_of(set, series_owner_of(set, series));
	const bool is_shown = series == first || comparison->options->names->count > 0;

	if (find_counterpart(comparison->sets, pair->side, first))
		return VERDICT_UNSURE;
	return is_shown && series->mean.value > 0 ? VERDICT_CHANGED : VERDICT_SAME;
}

/* A single burst fails the test however large it is, but must not pass for no change. */
static bool is_burst(const struct series_pair *pair)
{
	const struct time_series *before = pair->series[SIDE_BEFORE];
	const struct time_series *after = pair->series[SIDE_AFTER];
	const struct time_series *larger = mean_or_0(after) > mean_or_0(before) ? after : before;

	if (larger->is_metric || relative_change(pair) < BURST_CHANGE_MIN)
		return false;
	return text_equal(larger->unit, "ns") ? larger->mean.value >= BURST_NS_PER_S_MIN
	                                      : larger->total >= BURST_EVENTS_MIN;
}

static enum series_verdict judge(struct counter_comparison *comparison,
                                 const struct series_pair *pair)
{
	struct measured_side sides[N_SIDES];

	if (!pair->series[!pair->side])
		return judge_one_sided(comparison, pair);
	if (!isfinite(pair->series[SIDE_BEFORE]->mean.value + pair->series[SIDE_AFTER]->mean.value))
		return VERDICT_UNSURE;
	if (relative_change(pair) < CHANGE_MIN)
		return VERDICT_SAME;
	for (enum diff_side side = 0; side < N_SIDES; side++) {
		sides[side] = collect(comparison, side, pair->series[side],
		                      &comparison->options->windows[side]);
		if (sides[side].count < INTERVALS_MIN)
			sides[side] = collect(comparison, side, pair->series[side], NULL);
		if (sides[side].count < INTERVALS_MIN)
			return VERDICT_UNSURE;
	}
	if (significance_of_means(sides) < FALSE_ALARM_CHANCE / (double)comparison->n_pairs)
		return VERDICT_CHANGED;
	return is_burst(pair) ? VERDICT_UNSURE : VERDICT_SAME;
}

/* The counter that says how much a series matters: itself, or for a metric its cgroup's first. */
static const struct time_series *measure_of(const struct series_set *set,
                                            const struct time_series *series)
{
	return series->is_metric ? series_first_of(set, series_owner_of(set, series)) : series;
}

/*
 * A series ranks by its relative change, times its cgroup's part of that event. So a doubling in a
 * cgroup that is all but idle comes after a small rise in the busiest.
 */
static int score_pairs(struct counter_comparison *comparison)
{
	_cleanup_(hashmap_deinit) struct hashmap totals = HASHMAP_OF(struct event_total);

	for (size_t side = 0; side < N_SIDES; side++) {
		for (size_t i = 0; i < comparison->sets[side].series.count; i++) {
			const struct time_series *series =
				hashmap_at(&comparison->sets[side].series, i);
			struct event_total *total =
				hashmap_ensure(&totals, (uintptr_t)series->name, side);

			if (!total)
				return -ENOMEM;
			total->rate += series->is_metric ? 0 : mean_or_0(series);
		}
	}
	for (struct series_pair *pair = comparison->pairs;
	     pair < comparison->pairs + comparison->n_pairs; pair++) {
		double part = 0;
		double whole = 0;

		for (size_t side = 0; side < N_SIDES; side++) {
			if (!pair->series[side])
				continue;

			const struct time_series *measure =
				measure_of(&comparison->sets[side], pair->series[side]);
			const struct event_total *total =
				hashmap_get(&totals, (uintptr_t)measure->name, side);

			part += mean_or_0(measure);
			whole += total->rate;
		}
		pair->verdict = judge(comparison, pair);
		pair->score = whole > 0 ? relative_change(pair) * part / whole : 0;
	}
	return 0;
}

static int compare_pairs(const void *left, const void *right)
{
	const struct series_pair *a = left;
	const struct series_pair *b = right;

	if (a->score != b->score)
		return a->score > b->score ? -1 : 1;
	return (a->series[a->side] > b->series[b->side]) -
	       (a->series[a->side] < b->series[b->side]);
}

static void write_pair(struct counter_comparison *comparison, const struct series_pair *pair)
{
	static const char *const state_keys[N_SIDES] = { "beforeState", "afterState" };
	const struct time_series *series = pair->series[pair->side];
	const struct series_owner *owner = series_owner_of(&comparison->sets[pair->side], series);
	struct buffer *out = &comparison->out;

	json_begin_object(out, NULL);
	json_write_string(out, "profile", owner->profile);
	json_write_string(out, *owner->name == '/' ? "cgroup" : "device", owner->name);
	cgroup_label_write_names(out, &owner->names);
	json_write_string(out, series->is_metric ? "metric" : "event", series->name);
	if (*series->unit != '\0')
		json_write_string(out, "unit", series->unit);
	for (size_t i = 0; i < N_SIDES; i++) {
		const struct time_series *of_side = pair->series[i];

		json_write_float(out, diff_side_names[i],
		                 of_side ? of_side->mean.value : (double)NAN);
		json_write_string(out, state_keys[i],
		                  of_side ? pmud_state_name(of_side->mean.state) : NULL);
	}
	json_end_object(out);
}

/* Returns how many pairs have that verdict, of which it writes as many as the limit allows. */
static size_t write_pairs(struct counter_comparison *comparison, const char *key,
                          enum series_verdict verdict)
{
	const size_t rows_max = comparison->options->rows_max ?: SIZE_MAX;
	size_t count = 0;

	json_begin_array(&comparison->out, key);
	for (size_t i = 0; i < comparison->n_pairs; i++)
		if (comparison->pairs[i].verdict == verdict && count++ < rows_max)
			write_pair(comparison, &comparison->pairs[i]);
	json_end_array(&comparison->out);
	return count;
}

static void write_omitted(struct counter_comparison *comparison, const char *key, size_t count)
{
	const size_t rows_max = comparison->options->rows_max ?: SIZE_MAX;

	if (count <= rows_max)
		return;
	json_begin_object(&comparison->out, NULL);
	json_write_string(&comparison->out, "table", key);
	json_write_count(&comparison->out, "rows", count - rows_max);
	json_end_object(&comparison->out);
}

static void write_side(struct buffer *out, enum diff_side side, const struct series_set *set)
{
	double seconds = 0;

	for (size_t i = 0; i < set->n_intervals; i++)
		seconds += set->intervals[i].seconds;
	json_begin_object(out, diff_side_names[side]);
	json_write_count(out, "fromNs", set->answer.from_ns);
	json_write_count(out, "toNs", set->answer.to_ns);
	json_write_count(out, "durationNs", (uint64_t)(seconds * 1e9));
	json_write_count(out, "intervals", set->n_intervals);
	json_end_object(out);
}

static void write_comparison(struct counter_comparison *comparison)
{
	struct buffer *out = &comparison->out;

	json_begin_object(out, NULL);
	json_write_string(out, "diff", "counters");
	for (enum diff_side side = 0; side < N_SIDES; side++)
		write_side(out, side, &comparison->sets[side]);

	const size_t n_changed = write_pairs(comparison, "counters", VERDICT_CHANGED);
	const size_t n_unsure = write_pairs(comparison, "unsure", VERDICT_UNSURE);
	size_t n_same = 0;

	for (size_t i = 0; i < comparison->n_pairs; i++)
		n_same += comparison->pairs[i].verdict == VERDICT_SAME &&
		          comparison->pairs[i].series[!comparison->pairs[i].side];
	json_write_count(out, "unchanged", n_same);
	json_begin_array(out, "omitted");
	write_omitted(comparison, "counters", n_changed);
	write_omitted(comparison, "unsure", n_unsure);
	json_end_array(out);
	json_begin_array(out, "notes");
	for (size_t side = 0; side < N_SIDES; side++) {
		const struct text_list *notes = &comparison->sets[side].answer.notes;

		for (size_t i = 0; i < notes->count; i++)
			if (side == SIDE_BEFORE ||
			    !text_list_contains(&comparison->sets[SIDE_BEFORE].answer.notes,
			                        notes->items[i]))
				json_write_string(out, NULL, notes->items[i]);
	}
	json_end_array(out);
	json_end_object(out);
}

json_t *counter_diff(const struct series_set sets[N_SIDES],
                     const struct counter_diff_options *options)
{
	_cleanup_(comparison_deinit) struct counter_comparison comparison = { sets,
		                                                              .options = options };

	for (enum diff_side side = 0; side < N_SIDES; side++) {
		comparison.values[side] =
			calloc(sets[side].n_intervals + 1, sizeof(struct interval_value));
		if (!comparison.values[side] || make_pairs(&comparison, side) < 0)
			return NULL;
	}
	if (score_pairs(&comparison) < 0)
		return NULL;
	if (comparison.n_pairs > 0)
		qsort(comparison.pairs, comparison.n_pairs, sizeof(*comparison.pairs),
		      compare_pairs);
	write_comparison(&comparison);
	return comparison.out.failed
	               ? NULL
	               : json_loadb(comparison.out.data, comparison.out.length, 0, NULL);
}
