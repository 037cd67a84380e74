#include "cli/serve/counter-metrics.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

struct recent_event {
	struct label_span name;
	struct label_span label;
};

void counter_metrics_deinit(struct counter_metrics *metrics)
{
	reading_decoder_deinit(&metrics->decoder);
	label_sets_deinit(&metrics->sets);
	free(metrics->rows);
	free(metrics->scales);
	free(metrics->recent_events);
	*metrics = (struct counter_metrics){};
}

/* The label is empty if value is NULL. */
static struct label_span add_label(struct label_sets *sets, const char *name, const char *value)
{
	const size_t start = sets->pool.length;

	if (value)
		exposition_put_label(&sets->pool, name, value);
	return label_sets_since(sets, start);
}

static int find_event_label(struct counter_metrics *metrics, size_t position, const char *event,
                            struct label_span *ret)
{
	struct label_sets *sets = &metrics->sets;
	const bool is_new = position == metrics->n_recent_events;

	if (sets->pool.failed ||
	    (is_new && !ARRAY_APPEND(metrics->recent_events, metrics->n_recent_events)))
		return -ENOMEM;

	struct recent_event *recent = &metrics->recent_events[position];

	if (is_new || strcmp(label_sets_string(sets, recent->name), event) != 0) {
		recent->name = label_sets_copy(sets, event, strlen(event));
		recent->label = add_label(sets, "event", event);
	}
	*ret = recent->label;
	return 0;
}

static int add_scale(struct counter_metrics *metrics, const struct pmud_reading *reading,
                     const struct pmud_counter *counter)
{
	struct label_sets *sets = &metrics->sets;
	const size_t start = sets->pool.length;

	add_label(sets, "profile", reading->profile);
	add_label(sets, "device", reading->device);
	add_label(sets, "event", counter->event);

	const struct label_span event = label_sets_since(sets, start);

	if (sets->pool.failed)
		return -ENOMEM;
	for (size_t i = 0; i < metrics->n_scales; i++)
		if (label_sets_equal(sets, metrics->scales[i].event, event))
			return 0;

	struct counter_scale *scale = ARRAY_APPEND(metrics->scales, metrics->n_scales);

	if (!scale)
		return -ENOMEM;
	*scale = (struct counter_scale){ event, add_label(sets, "scaled_unit", counter->unit),
		                         counter->scale };
	return 0;
}

/* A brief reply says so of a cgroup's counter by giving no times. */
static bool is_never_multiplexed(const struct pmud_reading *reading,
                                 const struct pmud_counter *counter)
{
	if (counter->enabled_ns == PMUD_UNKNOWN)
		return !reading->device && counter->state == PMUD_STATE_COUNTED;
	return counter->enabled_ns > 0 && counter->running_ns == counter->enabled_ns;
}

static int add_row(struct counter_metrics *metrics, const struct decoded_reading *decoded,
                   size_t position)
{
	const struct pmud_reading *reading = &decoded->public;
	const struct pmud_counter *counter = &decoded->counters[position];
	const bool is_known = counter->reason != reading_decoder_unknown_state;
	struct counter_row *row = ARRAY_APPEND(metrics->rows, metrics->n_rows);

	if (!row)
		return -ENOMEM;
	*row = (struct counter_row){
		.cpu = (int32_t)reading->cpu,
		.state = is_known ? (int32_t)counter->state : COUNTER_ROW_NO_STATE,
		.value = counter->value,
		.enabled_ns = counter->enabled_ns,
		.running_ns = counter->running_ns,
		.missed_ns = counter->missed_ns,
	};
	if (is_never_multiplexed(reading, counter)) {
		row->enabled_ns = 1;
		row->running_ns = 1;
	}
	if ((counter->scale != 1 || counter->unit) && add_scale(metrics, reading, counter) < 0)
		return -ENOMEM;
	return find_event_label(metrics, position, counter->event, &row->event);
}

static int add_reading(void *userdata, const struct decoded_reading *decoded)
{
	struct counter_metrics *metrics = userdata;
	struct label_sets *sets = &metrics->sets;
	const struct pmud_reading *reading = &decoded->public;
	const char *path = reading->device ? reading->device : reading->cgroup;
	struct label_set set = {
		.cgroup_id = (uint64_t)MAX(reading->cgroup_id, 0),
		.is_device = reading->device != NULL,
		.gone = reading->gone,
		.first = metrics->n_rows,
		.count = decoded->n_counters,
	};

	if (!label_sets_exports_profile(reading->profile))
		return 0;
	set.profile = label_sets_copy(sets, reading->profile, strlen(reading->profile));
	set.path = label_sets_copy(sets, path, strlen(path));
	for (size_t i = 0; i < decoded->n_counters; i++)
		if (add_row(metrics, decoded, i) < 0)
			return -ENOMEM;
	return label_sets_add(sets, &set);
}

void counter_metrics_decode(void *userdata, struct json_reader *reader)
{
	struct counter_metrics *metrics = userdata;

	metrics->decoder.on_reading = add_reading;
	metrics->decoder.userdata = metrics;
	metrics->decoder.skips_metrics = true;
	reading_decoder_read(&metrics->decoder, reader);
}
