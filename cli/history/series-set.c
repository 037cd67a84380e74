#include "cli/history/series-set.h"

#include "cli/common/cgroup-label.h"
#include "cli/common/output.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/client/counter-state.h"

struct series_loader {
	struct series_set *set;
	size_t intervals_limit;
	bool has_metrics;
};

void series_set_deinit(struct series_set *set)
{
	for (size_t i = 0; i < set->series.count; i++)
		free(((struct time_series *)hashmap_at(&set->series, i))->points);
	free(set->intervals);
	hashmap_deinit(&set->owners);
	hashmap_deinit(&set->series);
	string_pool_deinit(&set->strings);
	history_answer_deinit(&set->answer);
}

struct series_point series_at(const struct time_series *series, size_t interval)
{
	if (interval < series->n_points && series->points[interval].is_present)
		return series->points[interval];
	return (struct series_point){ .value = NAN };
}

enum pmud_state series_worse_state(enum pmud_state a, enum pmud_state b)
{
	return MAX(a, b);
}

static const char *intern(struct series_set *set, const char *text)
{
	return string_pool_intern(&set->strings, text, strlen(text));
}

const struct series_owner *series_set_find_owner(const struct series_set *set, const char *profile,
                                                 const char *name)
{
	return hashmap_get(&set->owners, (uintptr_t)string_pool_find(&set->strings, profile),
	                   (uintptr_t)string_pool_find(&set->strings, name));
}

static uint64_t series_key(uint32_t owner, bool is_metric)
{
	return (uint64_t)owner << 1 | is_metric;
}

const struct time_series *series_set_find(const struct series_set *set,
                                          const struct series_owner *owner, const char *name,
                                          bool is_metric)
{
	if (!owner)
		return NULL;
	return hashmap_get(&set->series, series_key(hashmap_index(&set->owners, owner), is_metric),
	                   (uintptr_t)string_pool_find(&set->strings, name));
}

static int name_owner(struct series_set *set, struct series_owner *owner,
                      const struct decoded_reading *reading)
{
	_cleanup_free_ char *label = cgroup_label_of_reading(reading);

	owner->label = label ? intern(set, label) : NULL;
	for (size_t i = 0; i < N_CONTAINER_NAMES; i++) {
		owner->names.of[i] =
			reading->names.of[i] ? intern(set, reading->names.of[i]) : NULL;
		if (reading->names.of[i] && !owner->names.of[i])
			return -ENOMEM;
	}
	return owner->label ? 0 : -ENOMEM;
}

static int ensure_owner(struct series_set *set, const struct decoded_reading *decoded,
                        uint32_t *ret)
{
	const struct pmud_reading *reading = &decoded->public;
	const char *profile = intern(set, reading->profile);
	const char *name = intern(set, reading->cgroup ?: reading->device);
	struct series_owner *owner =
		profile && name ? hashmap_ensure(&set->owners, (uintptr_t)profile, (uintptr_t)name)
				: NULL;

	if (!owner)
		return -ENOMEM;
	if (!owner->name)
		owner->first_series = (uint32_t)set->series.count;
	owner->profile = profile;
	owner->name = name;
	owner->label = owner->label ?: name;
	*ret = hashmap_index(&set->owners, owner);
	return container_names_any(&decoded->names) ? name_owner(set, owner, decoded) : 0;
}

/* The series, with a point for the newest interval. NULL if memory runs out. */
static struct time_series *ensure_series(struct series_set *set, uint32_t owner, const char *name,
                                         const char *unit, bool is_metric)
{
	const char *pooled = intern(set, name);
	struct time_series *series =
		pooled ? hashmap_ensure(&set->series, series_key(owner, is_metric),
	                                (uintptr_t)pooled)
		       : NULL;

	if (!series)
		return NULL;
	series->owner = owner;
	series->name = pooled;
	series->is_metric = is_metric;
	if (unit || !series->unit)
		series->unit = intern(set, unit ?: "");
	while (series->n_points < set->n_intervals)
		if (!ARRAY_APPEND(series->points, series->n_points))
			return NULL;
	return series->unit ? series : NULL;
}

static int add_counter(struct series_set *set, uint32_t owner, const struct pmud_snapshot *interval,
                       const struct pmud_counter *counter)
{
	struct time_series *series =
		ensure_series(set, owner, counter->event, counter->unit, false);
	const bool has_rate =
		counter_state_is_complete(counter->state) || counter->state == PMUD_STATE_PARTIAL;

	if (!series)
		return -ENOMEM;

	struct series_point *point = &series->points[set->n_intervals - 1];

	point->value += has_rate ? snapshot_rate(interval, counter) : (double)NAN;
	point->state = series_worse_state(point->state, counter->state);
	point->is_present = true;
	if (counter->reason)
		series->reason = intern(set, counter->reason);
	return 0;
}

static int add_reading(struct series_loader *loader, const struct pmud_snapshot *interval,
                       const struct decoded_reading *reading)
{
	struct series_set *set = loader->set;
	enum pmud_state metric_state = PMUD_STATE_COUNTED;
	uint32_t owner = 0;

	if (reading->n_counters == 0)
		return 0;
	if (ensure_owner(set, reading, &owner) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < reading->n_counters; i++) {
		if (add_counter(set, owner, interval, &reading->counters[i]) < 0)
			return -ENOMEM;
		if (reading->counters[i].state == PMUD_STATE_ESTIMATED)
			metric_state = PMUD_STATE_ESTIMATED;
	}
	for (size_t i = 0; i < reading->n_metrics; i++) {
		const struct pmud_metric *metric = &reading->metrics[i];
		struct time_series *series =
			ensure_series(set, owner, metric->name, metric->unit, true);

		if (!series)
			return -ENOMEM;

		struct series_point *point = &series->points[set->n_intervals - 1];

		/* The metrics of two cgroups cannot be added up. As in top, the new one's are
		 * shown. */
		if (!point->is_present || !reading->public.gone)
			*point = (struct series_point){ metric->value * metric->scale, metric_state,
				                        true };
		loader->has_metrics = true;
	}
	return 0;
}

static int add_interval(void *userdata, const struct pmud_snapshot *snapshot)
{
	struct series_loader *loader = userdata;
	struct series_set *set = loader->set;

	if (loader->intervals_limit > 0 && set->n_intervals == loader->intervals_limit)
		return -E2BIG;

	struct series_interval *interval = ARRAY_APPEND(set->intervals, set->n_intervals);

	if (!interval)
		return -ENOMEM;
	*interval = (struct series_interval){ (uint64_t)snapshot->decoder.from_ns,
		                              (uint64_t)snapshot->decoder.time_ns,
		                              (double)snapshot->decoder.elapsed_ns / 1e9 };
	for (size_t i = 0; i < snapshot->n_readings; i++)
		if (add_reading(loader, snapshot, &snapshot->readings[i]) < 0)
			return -ENOMEM;
	return 0;
}

/*
 * A mean that leaves out intervals without a value is an estimate. So is a metric's, which here is
 * only that of its intervals.
 */
static void compute_mean(const struct series_set *set, struct time_series *series)
{
	enum pmud_state state = series->is_metric ? PMUD_STATE_ESTIMATED : PMUD_STATE_COUNTED;
	enum pmud_state last_state = PMUD_STATE_COUNTED;
	double seconds = 0;
	double sum = 0;

	for (size_t i = 0; i < series->n_points; i++) {
		const struct series_point point = series_at(series, i);

		if (point.is_present)
			last_state = point.state;
		if (point.is_present && !isfinite(point.value))
			state = series_worse_state(state, PMUD_STATE_ESTIMATED);
		if (!isfinite(point.value))
			continue;
		sum += point.value * set->intervals[i].seconds;
		seconds += set->intervals[i].seconds;
		state = series_worse_state(state, point.state);
	}
	series->total = sum;
	series->mean = (struct series_point){ seconds > 0 ? sum / seconds : (double)NAN,
		                              seconds > 0 ? state : last_state, true };
}

static const char *name_of(const struct pmud_reading *reading)
{
	return reading->cgroup ?: reading->device;
}

/* Whether another cgroup had the same path and profile. Readings are sorted by path. */
static bool has_namesake(const struct pmud_snapshot *whole, size_t index)
{
	const struct pmud_reading *reading = &whole->readings[index].public;
	size_t i = index;

	while (i > 0 && text_equal(name_of(&whole->readings[i - 1].public), name_of(reading)))
		i--;
	for (; i < whole->n_readings &&
	       text_equal(name_of(&whole->readings[i].public), name_of(reading));
	     i++)
		if (i != index && text_equal(whole->readings[i].public.profile, reading->profile))
			return true;
	return false;
}

static void set_metric_mean(struct time_series *series, const struct pmud_metric *metric)
{
	if (!series || !isfinite(metric->value))
		return;
	series->mean = (struct series_point){ metric->value * metric->scale, .is_present = true };
	for (size_t i = 0; i < series->n_points; i++)
		series->mean.state =
			series_worse_state(series->mean.state, series->points[i].state);
}

/* Takes the means of the metrics from an interval that is the whole window. */
static int set_metric_means(void *userdata, const struct pmud_snapshot *whole)
{
	struct series_set *set = userdata;

	for (size_t i = 0; i < whole->n_readings; i++) {
		const struct decoded_reading *reading = &whole->readings[i];
		const struct series_owner *owner = series_set_find_owner(
			set, reading->public.profile, name_of(&reading->public));

		if (has_namesake(whole, i))
			continue;
		for (size_t j = 0; j < reading->n_metrics; j++)
			set_metric_mean((struct time_series *)series_set_find(
						set, owner, reading->metrics[j].name, true),
			                &reading->metrics[j]);
	}
	return 0;
}

int series_set_load(struct series_set *set, const struct history_request *request,
                    size_t intervals_limit, struct pmud_error *error)
{
	_cleanup_(history_answer_deinit) struct history_answer ignored = {};
	struct series_loader loader = { set, .intervals_limit = intervals_limit };
	struct history_request whole = *request;

	series_set_deinit(set);
	*set = (struct series_set){ .owners = HASHMAP_OF(struct series_owner),
		                    .series = HASHMAP_OF(struct time_series) };

	const int r = history_ask(request, add_interval, &loader, &set->answer, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < set->series.count; i++)
		compute_mean(set, hashmap_at(&set->series, i));
	if (!loader.has_metrics)
		return 0;
	whole.whole = true;
	whole.window = (struct time_window){ set->answer.from_ns, .to_ns = set->answer.to_ns };
	return history_ask(&whole, set_metric_means, set, &ignored, error);
}

bool series_name_is_chosen(const void *userdata, const char *name)
{
	const struct option_values *names = userdata;

	for (size_t i = 0; i < names->count; i++)
		if (text_equal_fold(names->items[i], name))
			return true;
	return names->count == 0;
}

int series_set_check_names(const struct series_set *set, const struct option_values *names,
                           struct pmud_error *error)
{
	for (size_t i = 0; i < names->count; i++) {
		struct suggestion suggestion = { .typed = names->items[i] };
		bool is_found = false;

		for (size_t j = 0; !is_found && j < set->series.count; j++) {
			const struct time_series *series = hashmap_at(&set->series, j);

			is_found = text_equal_fold(series->name, suggestion.typed);
			suggestion_offer(&suggestion, series->name);
		}
		if (!is_found)
			return error_set(error, -EINVAL,
			                 "--event: no event or metric '%.200s' was recorded%s",
			                 suggestion.typed,
			                 output_hint(&suggestion, " in that time"));
	}
	return 0;
}

static bool is_percentage(const char *unit, bool is_metric)
{
	return text_equal(unit, is_metric ? "%" : "ns");
}

struct number_text series_format_value(const char *unit, bool is_metric, struct series_point point)
{
	static const char *const marks[N_COUNTER_STATES] = {
		[PMUD_STATE_ESTIMATED] = "~", [PMUD_STATE_PARTIAL] = ">"
	};
	const char *mark = marks[point.state] ?: "";
	const double percent = is_metric ? point.value : point.value / 1e7;
	struct number_text out = { "-" };

	if (!isfinite(point.value))
		return out;
	if (!is_percentage(unit, is_metric))
		snprintf(out.text, sizeof(out.text), "%s%.24s", mark,
		         number_short(point.value).text);
	else if (percent > 0 && percent < 0.05)
		snprintf(out.text, sizeof(out.text), "%s%.1g%%", mark, MAX(percent, 0.0001));
	else
		snprintf(out.text, sizeof(out.text), "%s%.*f%%", mark, fabs(percent) < 999.95,
		         percent);
	return out;
}

struct number_text series_format_unit(const char *unit, bool is_metric)
{
	struct number_text out = {};

	if (!is_percentage(unit, is_metric))
		snprintf(out.text, sizeof(out.text), "%s%.40s%s", *unit != '\0' ? " " : "", unit,
		         is_metric ? "" : "/s");
	return out;
}
