#include "lib/client/snapshot.h"

#include "lib/base/error.h"
#include "lib/client/counter-state.h"

#include <math.h>

struct reading {
	/* First, so that the accessors can get back from it. */
	struct pmud_reading public;
	struct pmud_counter *counters;
	size_t n_counters;
	struct pmud_metric *metrics;
	size_t n_metrics;
};

struct pmud_snapshot {
	json_t *json;
	struct reading *readings;
	size_t n_readings;
};

static int64_t get_integer(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	return json_is_integer(value) ? json_integer_value(value) : PMUD_UNKNOWN;
}

static double get_number(const json_t *object, const char *key, double absent)
{
	const json_t *value = json_object_get(object, key);

	return json_is_number(value) ? json_number_value(value) : absent;
}

static const char *get_string(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static int counter_init(struct pmud_counter *counter, const json_t *json)
{
	const char *state = get_string(json, "state");

	*counter = (struct pmud_counter){
		.event = get_string(json, "event"),
		.value = get_integer(json, "value"),
		.raw = get_integer(json, "raw"),
		.enabled_ns = get_integer(json, "enabledNs"),
		.running_ns = get_integer(json, "runningNs"),
		.since_ns = get_integer(json, "sinceNs"),
		.missed_ns = get_integer(json, "missedNs"),
		.scale = get_number(json, "scale", 1),
		.unit = get_string(json, "unit"),
		.reason = get_string(json, "reason"),
	};
	return counter->event && state && state_parse(state, &counter->state) == 0 ? 0 : -EBADMSG;
}

static int reading_init(struct reading *reading, const json_t *json)
{
	const json_t *counters = json_object_get(json, "counters");
	const json_t *metrics = json_object_get(json, "metrics");

	reading->public = (struct pmud_reading){
		.profile = get_string(json, "profile"),
		.cgroup = get_string(json, "cgroup"),
		.cgroup_id = get_integer(json, "cgroupId"),
		.device = get_string(json, "device"),
		.cpu = get_integer(json, "cpu"),
		.gone = json_is_true(json_object_get(json, "gone")),
	};
	if (!reading->public.profile || (!reading->public.cgroup && !reading->public.device))
		return -EBADMSG;

	reading->n_counters = json_array_size(counters);
	reading->n_metrics = json_array_size(metrics);
	reading->counters = calloc(reading->n_counters + 1, sizeof(*reading->counters));
	reading->metrics = calloc(reading->n_metrics + 1, sizeof(*reading->metrics));
	if (!reading->counters || !reading->metrics)
		return -ENOMEM;

	for (size_t i = 0; i < reading->n_counters; i++)
		if (counter_init(&reading->counters[i], json_array_get(counters, i)) < 0)
			return -EBADMSG;
	for (size_t i = 0; i < reading->n_metrics; i++) {
		const json_t *metric = json_array_get(metrics, i);

		reading->metrics[i] = (struct pmud_metric){
			.name = get_string(metric, "name"),
			.value = get_number(metric, "value", NAN),
			.since_ns = get_integer(metric, "sinceNs"),
			.scale = get_number(metric, "scale", 1),
			.unit = get_string(metric, "unit"),
		};
		if (!reading->metrics[i].name)
			return -EBADMSG;
	}
	return 0;
}

int snapshot_new(json_t *answer, struct pmud_snapshot **ret, struct pmud_error *error)
{
	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *snapshot =
		calloc(1, sizeof(*snapshot));
	const json_t *readings = json_object_get(answer, "readings");
	int r = json_is_array(readings) ? 0 : -EBADMSG;

	if (!snapshot)
		return error_oom(error);
	snapshot->json = json_incref(answer);
	snapshot->readings = calloc(json_array_size(readings) + 1, sizeof(*snapshot->readings));
	if (!snapshot->readings)
		return error_oom(error);

	for (size_t i = 0; r >= 0 && i < json_array_size(readings); i++)
		r = reading_init(&snapshot->readings[snapshot->n_readings++],
		                 json_array_get(readings, i));
	if (r < 0)
		return r == -ENOMEM ? error_oom(error)
		                    : error_set(error, r, "the reply does not hold readings");
	*ret = TAKE(snapshot);
	return 0;
}

void pmud_snapshot_free(struct pmud_snapshot *snapshot)
{
	if (!snapshot)
		return;
	for (size_t i = 0; i < snapshot->n_readings; i++) {
		free(snapshot->readings[i].counters);
		free(snapshot->readings[i].metrics);
	}
	free(snapshot->readings);
	json_decref(snapshot->json);
	free(snapshot);
}

const json_t *snapshot_json(const struct pmud_snapshot *snapshot)
{
	return snapshot->json;
}

int64_t pmud_snapshot_time_ns(const struct pmud_snapshot *snapshot)
{
	return get_integer(snapshot->json, "timeNs");
}

int64_t pmud_snapshot_elapsed_ns(const struct pmud_snapshot *snapshot)
{
	return get_integer(snapshot->json, "elapsedNs");
}

const struct pmud_reading *pmud_snapshot_reading(const struct pmud_snapshot *snapshot, size_t index)
{
	return index < snapshot->n_readings ? &snapshot->readings[index].public : NULL;
}

const struct pmud_counter *pmud_reading_counter(const struct pmud_reading *reading, size_t index)
{
	const struct reading *whole = (const struct reading *)reading;

	return index < whole->n_counters ? &whole->counters[index] : NULL;
}

const struct pmud_metric *pmud_reading_metric(const struct pmud_reading *reading, size_t index)
{
	const struct reading *whole = (const struct reading *)reading;

	return index < whole->n_metrics ? &whole->metrics[index] : NULL;
}
