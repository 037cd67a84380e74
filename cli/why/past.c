#include "cli/why/past.h"

#include "cli/common/member.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"

/* Of a normal distribution: its standard deviation over its median absolute deviation. */
#define DEVIATIONS_PER_MAD 1.4826

/* A past that is shorter than this is mostly the cgroup's start. */
#define PAST_MIN_NS 5e8

enum {
	/* Their median then leaves out two: the cgroup's warming up, and the trouble's start. */
	STRETCHES_MIN = 5
};

void past_deinit(struct past *past)
{
	for (size_t i = 0; i < past->count; i++)
		figures_deinit(&past->stretches[i]);
	past->count = 0;
	past->elapsed_ns = 0;
}

/*
 * Lists the intervals that tell what is usual. Those before the cgroup first ran do not, nor does
 * the one in which it began to, nor one in which the window begins.
 */
static int read_intervals(const json_t *intervals, const char *path, uint64_t end_ns,
                          struct figures *ret, size_t *ret_count)
{
	bool has_begun = false;

	for (size_t i = 0; i < json_array_size(intervals); i++) {
		_cleanup_(figures_deinit) struct figures figures;

		figures_init(&figures);

		const int r = figures_take_readings(&figures, json_array_get(intervals, i), path);

		if (r < 0)
			return r;
		if (r > 0 && has_begun && figures.to_ns <= end_ns && !figures.is_partial) {
			ret[(*ret_count)++] = figures;
			figures_init(&figures);
		}
		has_begun |= figures_busy_ns(&figures) > 0;
	}
	return 0;
}

static int merge_intervals(struct past *past, const struct figures *intervals, size_t count,
                           double window_ns)
{
	for (size_t i = 0; i < count; i++)
		past->elapsed_ns += intervals[i].elapsed_ns;
	if (past->elapsed_ns < PAST_MIN_NS) {
		past->elapsed_ns = 0;
		return 0;
	}

	const double wanted = MAX(past->elapsed_ns / window_ns, STRETCHES_MIN);
	const size_t n_stretches = MIN((size_t)MIN(wanted, PAST_STRETCHES_MAX), count);

	for (; past->count < n_stretches; past->count++)
		figures_init(&past->stretches[past->count]);
	for (size_t i = 0; i < count; i++)
		if (figures_add(&past->stretches[i * n_stretches / count], &intervals[i]) < 0)
			return -ENOMEM;
	return 0;
}

int past_init(struct past *past, const json_t *intervals, const char *path,
              const struct figures *window)
{
	_cleanup_free_ struct figures *all = calloc(json_array_size(intervals) + 1, sizeof(*all));
	size_t count = 0;
	int r = all ? read_intervals(intervals, path, window->from_ns, all, &count) : -ENOMEM;

	if (r >= 0)
		r = merge_intervals(past, all, count, window->elapsed_ns);
	for (size_t i = 0; i < count; i++)
		figures_deinit(&all[i]);
	return r;
}

static int compare_doubles(const void *left, const void *right)
{
	const double a = *(const double *)left;
	const double b = *(const double *)right;

	return (a > b) - (a < b);
}

static double median_of(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare_doubles);
	return count == 0 ? (double)NAN : (values[(count - 1) / 2] + values[count / 2]) / 2;
}

struct usual past_usual(const struct past *past, past_quantity quantity, const void *argument)
{
	double values[PAST_STRETCHES_MAX];
	size_t count = 0;

	for (size_t i = 0; i < past->count; i++) {
		values[count] = quantity(&past->stretches[i], argument);
		count += isfinite(values[count]) ? 1 : 0;
	}

	const double median = median_of(values, count);

	for (size_t i = 0; i < count; i++)
		values[i] = fabs(values[i] - median);
	return (struct usual){ median, DEVIATIONS_PER_MAD * median_of(values, count) };
}
