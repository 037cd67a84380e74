#include "cli/export/page-counters.h"

#include "cli/history/series-set.h"
#include "lib/base/array.h"
#include "lib/base/json-writer.h"
#include "lib/history/history-db.h"

#include <math.h>

enum {
	INTERVALS_MAX = 240,
	MARGIN_PARTS = 200,
	OWNERS_MAX = 12,
	/* Of each owner. */
	SERIES_MAX = 10
};

static void write_series(const struct series_set *set, const struct time_series *series,
                         struct buffer *out)
{
	json_begin_object(out, NULL);
	json_write_string(out, "name", series->name);
	json_write_string(out, "unit", series->unit);
	json_write_bool(out, "isMetric", series->is_metric);
	json_begin_array(out, "values");
	for (size_t i = 0; i < set->n_intervals; i++)
		json_write_float(out, NULL, series_at(series, i).value);
	json_end_array(out);
	json_begin_array(out, "states");
	for (size_t i = 0; i < set->n_intervals; i++) {
		const struct series_point point = series_at(series, i);

		json_write_string(out, NULL,
		                  point.is_present ? pmud_state_name(point.state) : NULL);
	}
	json_end_array(out);
	json_end_object(out);
}

static bool has_activity(const struct time_series *series)
{
	return isfinite(series->mean.value) && series->mean.value != 0;
}

static void write_owner(const struct series_set *set, const struct series_owner *owner,
                        struct buffer *out)
{
	_cleanup_free_ char *name = text_format("%s, profile %s", owner->label, owner->profile);
	size_t count = 0;

	out->failed |= !name;
	json_begin_object(out, NULL);
	json_write_string(out, "name", name);
	json_begin_array(out, "series");
	for (size_t i = owner->first_series; i < set->series.count && count < SERIES_MAX; i++) {
		const struct time_series *series = hashmap_at(&set->series, i);

		if (series_owner_of(set, series) == owner && has_activity(series)) {
			write_series(set, series, out);
			count++;
		}
	}
	json_end_array(out);
	json_end_object(out);
}

static int busiest_first(const void *left, const void *right, void *set)
{
	const struct series_owner *a = *(const struct series_owner *const *)left;
	const struct series_owner *b = *(const struct series_owner *const *)right;
	const double excess = series_first_of(set, b)->total - series_first_of(set, a)->total;

	return (excess > 0) - (excess < 0) ?: (a > b) - (a < b);
}

static double milliseconds_into(const struct time_window *window, uint64_t time_ns)
{
	return (double)(MIN(MAX(time_ns, window->from_ns), window->to_ns) - window->from_ns) / 1e6;
}

static int write_set(struct series_set *set, const struct time_window *window, struct buffer *out)
{
	_cleanup_free_ const struct series_owner **owners =
		calloc(set->owners.count, sizeof(const struct series_owner *));

	if (!owners)
		return -ENOMEM;
	for (size_t i = 0; i < set->owners.count; i++)
		owners[i] = hashmap_at(&set->owners, i);
	qsort_r(owners, set->owners.count, sizeof(const struct series_owner *), busiest_first, set);

	json_begin_object(out, NULL);
	json_begin_array(out, "intervals");
	for (size_t i = 0; i < set->n_intervals; i++) {
		json_begin_array(out, NULL);
		json_write_float(out, NULL, milliseconds_into(window, set->intervals[i].from_ns));
		json_write_float(out, NULL, milliseconds_into(window, set->intervals[i].to_ns));
		json_end_array(out);
	}
	json_end_array(out);
	json_begin_array(out, "owners");
	for (size_t i = 0; i < MIN(set->owners.count, OWNERS_MAX); i++)
		write_owner(set, owners[i], out);
	json_end_array(out);
	json_end_object(out);
	return 0;
}

int page_counters_write(struct export_job *job, const struct time_window *window,
                        struct buffer *out)
{
	_cleanup_(series_set_deinit) struct series_set set = {};
	struct history_request request = history_request_from(job->invocation, job->cgroup);
	/* An interval that barely reaches into the window would set the scale, and not be seen. */
	const uint64_t margin_ns = (window->to_ns - window->from_ns) / MARGIN_PARTS;
	struct pmud_error error;
	int r = 0;

	request.window = (struct time_window){ window->from_ns + margin_ns,
		                               .to_ns = window->to_ns - margin_ns };
	request.intervals_max = INTERVALS_MAX;
	if (window->from_ns > 0 && (!request.input || history_db_is_file(request.input)))
		r = series_set_load(&set, &request, 0, &error);
	if (r == 0 && set.owners.count > 0)
		return write_set(&set, window, out);
	json_write_null(out, NULL);
	if (r < 0 && r != -ENOMEDIUM)
		return text_list_add(&job->summary.notes, "The timeline lacks the counters: %s.",
		                     error.message);
	return 0;
}
