#include "cli/why/suspects.h"

#include "cli/common/cgroup-path.h"
#include "cli/history/history-client.h"
#include "lib/base/hash.h"
#include "lib/base/hashmap.h"
#include "lib/client/counter-state.h"

#include <math.h>
#include <sys/param.h>

#define CORRELATION_MIN 0.7

/* Student's t of a correlation must reach this, so that one of a thousand cgroups hardly does. */
#define T_MIN 5.0

/* A neighbour whose use of CPUs has a smaller standard deviation has not done enough to matter. */
#define ACTIVITY_DEVIATION_MIN 0.05

enum {
	INTERVALS_MIN = 6,
	INTERVALS_MAX = 120,
	/* The comparison begins so many windows before the window, and at least ten minutes. */
	WINDOWS_BEFORE = 4,
};

/* Sums over the intervals, of a neighbour's use of CPUs. It is 0 where it has no reading. */
struct activity {
	struct hash_key key;
	char *path;
	size_t last_interval;
	double sum;
	double squares;
	double products;
};

struct correlator {
	struct subject *subject;
	const char *path;
	const char *cost;
	struct hashmap activities;
	size_t n_intervals;
	/* Of the cost for each instruction. */
	double sum;
	double squares;
};

static void correlator_deinit(struct correlator *correlator)
{
	for (size_t i = 0; i < correlator->activities.count; i++)
		free(((struct activity *)hashmap_at(&correlator->activities, i))->path);
	hashmap_deinit(&correlator->activities);
}

static double value_of(const struct pmud_reading *reading, const char *event)
{
	const struct pmud_counter *counter = NULL;

	for (size_t i = 0; (counter = pmud_reading_counter(reading, i)); i++)
		if (text_equal(counter->event, event) && counter_state_is_complete(counter->state))
			return (double)counter->value;
	return NAN;
}

/* A pod may be counted only as its containers. */
static bool is_of_subject(const struct correlator *correlator, const char *path)
{
	return correlator->subject->is_pod ? cgroup_path_is_within(path, correlator->path)
	                                   : text_equal(path, correlator->path);
}

/* Readings are sorted by path, so those that a cgroup's own has included follow it. */
static double cost_in(const struct correlator *correlator, const struct pmud_snapshot *interval)
{
	const struct pmud_reading *reading = NULL;
	const char *last_added = NULL;
	double cost = 0;
	double instructions = 0;

	for (size_t i = 0; (reading = pmud_snapshot_reading(interval, i)); i++) {
		const char *path = reading->cgroup;

		if (!path || !is_of_subject(correlator, path) ||
		    (last_added && cgroup_path_is_within(path, last_added)))
			continue;

		const double own_cost = value_of(reading, correlator->cost);
		const double own_instructions = value_of(reading, "instructions");

		if (isnan(own_cost) || !(own_instructions > 0))
			continue;
		cost += own_cost;
		instructions += own_instructions;
		last_added = path;
	}
	return last_added ? cost / instructions : (double)NAN;
}

static int add_interval(void *userdata, const struct pmud_snapshot *interval)
{
	struct correlator *correlator = userdata;
	const double cost = cost_in(correlator, interval);
	const struct pmud_reading *reading = NULL;

	if (!isfinite(cost))
		return 0;
	correlator->n_intervals++;
	correlator->sum += cost;
	correlator->squares += cost * cost;

	for (size_t i = 0; (reading = pmud_snapshot_reading(interval, i)); i++) {
		const char *path = reading->cgroup;
		const double cpus =
			value_of(reading, "cpu-clock") / (double)pmud_snapshot_elapsed_ns(interval);

		if (!path || !(cpus > 0) || cgroup_path_is_within(path, correlator->path) ||
		    cgroup_path_is_within(correlator->path, path))
			continue;

		struct activity *activity =
			hashmap_ensure(&correlator->activities,
		                       hash_add_text(0, path, strlen(path)), strlen(path));

		if (activity && !activity->path &&
		    subject_add_names(correlator->subject, path, &interval->readings[i].names) == 0)
			activity->path = strdup(path);
		if (!activity || !activity->path)
			return -ENOMEM;
		if (activity->last_interval == correlator->n_intervals)
			continue;
		activity->last_interval = correlator->n_intervals;
		activity->sum += cpus;
		activity->squares += cpus * cpus;
		activity->products += cpus * cost;
	}
	return 0;
}

/* Pearson's coefficient, or 0 if it is too weak or could be chance. */
static double correlation_of(const struct correlator *correlator, const struct activity *activity)
{
	const double n = (double)correlator->n_intervals;
	const double own = correlator->squares - correlator->sum * correlator->sum / n;
	const double other = activity->squares - activity->sum * activity->sum / n;
	const double r =
		(activity->products - activity->sum * correlator->sum / n) / sqrt(own * other);

	if (!(r >= CORRELATION_MIN) || sqrt(other / n) < ACTIVITY_DEVIATION_MIN ||
	    r * r * (n - 2) < T_MIN * T_MIN * (1 - r * r))
		return 0;
	return MIN(r, 1);
}

static void take_closest(const struct correlator *correlator, struct suspect *ret)
{
	struct activity *closest = NULL;

	for (size_t i = 0; i < correlator->activities.count; i++) {
		struct activity *activity = hashmap_at(&correlator->activities, i);

		if (activity->path && correlation_of(correlator, activity) > ret->correlation) {
			ret->correlation = correlation_of(correlator, activity);
			closest = activity;
		}
	}
	if (closest)
		ret->path = TAKE(closest->path);
}

void suspects_find(struct evidence *evidence, const char *cost,
                   struct suspect ret[static SUSPECTS_MAX])
{
	_cleanup_(correlator_deinit) struct correlator correlator = {
		.subject = &evidence->subject,
		.path = evidence->subject.path,
		.cost = cost,
		.activities = HASHMAP_OF(struct activity)
	};
	_cleanup_(history_answer_deinit) struct history_answer answer = {};
	struct history_request request = history_request_from(evidence->invocation, NULL);
	const struct figures *window = &evidence->window;
	const uint64_t before_ns =
		MAX(WINDOWS_BEFORE * (window->to_ns - window->from_ns), 600 * NS_PER_S);
	struct pmud_error error;

	request.window =
		(struct time_window){ window->from_ns - MIN(before_ns, window->from_ns - 1),
		                      window->to_ns, 0 };
	request.intervals_max = INTERVALS_MAX;
	if (history_ask(&request, add_interval, &correlator, &answer, &error) < 0) {
		evidence_note(evidence, "Other cgroups' activity: %s.", error.message);
		return;
	}
	if (correlator.n_intervals < INTERVALS_MIN) {
		evidence_note(evidence,
		              "Other cgroups' activity: too few intervals are kept to compare.");
		return;
	}
	for (size_t i = 0; i < SUSPECTS_MAX; i++)
		take_closest(&correlator, &ret[i]);
}
