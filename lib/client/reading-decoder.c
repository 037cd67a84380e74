/* Keys are tried in the order in which the daemon writes them, since that is fastest. */
#include "lib/client/reading-decoder.h"

#include "lib/base/array.h"
#include "lib/client/counter-state.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

const char reading_decoder_unknown_state[] =
	"pmud reports a state that this client does not know; upgrade the client";

static const struct pmud_counter empty_counter = {
	.state = PMUD_STATE_UNSUPPORTED,
	.value = PMUD_UNKNOWN,
	.raw = PMUD_UNKNOWN,
	.enabled_ns = PMUD_UNKNOWN,
	.running_ns = PMUD_UNKNOWN,
	.since_ns = PMUD_UNKNOWN,
	.missed_ns = PMUD_UNKNOWN,
	.scale = 1,
};

void reading_decoder_deinit(struct reading_decoder *decoder)
{
	buffer_deinit(&decoder->strings);
	free(decoder->reading.counters);
	free(decoder->reading.metrics);
}

static int64_t read_count(struct json_reader *reader)
{
	uint64_t count = 0;

	return json_read_count(reader, &count) ? (int64_t)count : PMUD_UNKNOWN;
}

/* NULL for null. The buffer has room for the whole reply, so earlier strings never move. */
static const char *read_string(struct buffer *strings, struct json_reader *reader)
{
	const char *copy = strings->data + strings->length;
	struct json_text text;

	if (!json_read_string(reader, &text))
		return NULL;
	buffer_append(strings, text.data, text.length);
	buffer_putc(strings, '\0');
	return copy;
}

/* Returns whether this version knows the state. */
static bool read_state(struct json_reader *reader, enum pmud_state *ret)
{
	struct json_text name = { "", 0 };

	json_read_string(reader, &name);
	for (*ret = 0; (int)*ret < N_COUNTER_STATES; ++*ret)
		if (json_text_is(name, pmud_state_name(*ret)))
			return true;
	return false;
}

static void read_counter(struct pmud_counter *counter, struct buffer *strings,
                         struct json_reader *reader)
{
	bool is_known = false;

	*counter = empty_counter;
	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "event"))
			counter->event = read_string(strings, reader);
		else if (json_at_key(reader, "state"))
			is_known = read_state(reader, &counter->state);
		else if (json_at_key(reader, "value"))
			counter->value = read_count(reader);
		else if (json_at_key(reader, "raw"))
			counter->raw = read_count(reader);
		else if (json_at_key(reader, "enabledNs"))
			counter->enabled_ns = read_count(reader);
		else if (json_at_key(reader, "runningNs"))
			counter->running_ns = read_count(reader);
		else if (json_at_key(reader, "sinceNs"))
			counter->since_ns = read_count(reader);
		else if (json_at_key(reader, "missedNs"))
			counter->missed_ns = read_count(reader);
		else if (json_at_key(reader, "scale"))
			json_read_float(reader, &counter->scale);
		else if (json_at_key(reader, "unit"))
			counter->unit = read_string(strings, reader);
		else if (json_at_key(reader, "reason"))
			counter->reason = read_string(strings, reader);
		else
			json_skip_member(reader);

	if (!counter->event)
		json_reader_fail(reader, -EBADMSG);
	if (!is_known) {
		const struct pmud_counter given = *counter;

		*counter = empty_counter;
		counter->event = given.event;
		counter->scale = given.scale;
		counter->unit = given.unit;
		counter->reason = reading_decoder_unknown_state;
	}
}

static void read_metric(struct pmud_metric *metric, struct buffer *strings,
                        struct json_reader *reader)
{
	*metric = (struct pmud_metric){ .value = NAN, .since_ns = PMUD_UNKNOWN, .scale = 1 };
	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "name"))
			metric->name = read_string(strings, reader);
		else if (json_at_key(reader, "value"))
			json_read_float(reader, &metric->value);
		else if (json_at_key(reader, "scale"))
			json_read_float(reader, &metric->scale);
		else if (json_at_key(reader, "unit"))
			metric->unit = read_string(strings, reader);
		else if (json_at_key(reader, "sinceNs"))
			metric->since_ns = read_count(reader);
		else
			json_skip_member(reader);

	if (!metric->name)
		json_reader_fail(reader, -EBADMSG);
}

static void read_counters(struct reading_decoder *decoder, struct json_reader *reader)
{
	struct decoded_reading *reading = &decoder->reading;

	for (json_enter_array(reader); json_next_item(reader);)
		if (reading->n_counters < decoder->n_counters_allocated ||
		    ARRAY_APPEND(reading->counters, decoder->n_counters_allocated))
			read_counter(&reading->counters[reading->n_counters++], &decoder->strings,
			             reader);
		else
			json_reader_fail(reader, -ENOMEM);
}

static void read_metrics(struct reading_decoder *decoder, struct json_reader *reader)
{
	struct decoded_reading *reading = &decoder->reading;

	for (json_enter_array(reader); json_next_item(reader);)
		if (reading->n_metrics < decoder->n_metrics_allocated ||
		    ARRAY_APPEND(reading->metrics, decoder->n_metrics_allocated))
			read_metric(&reading->metrics[reading->n_metrics++], &decoder->strings,
			            reader);
		else
			json_reader_fail(reader, -ENOMEM);
}

/*
 * A reply does not say which counters a metric is computed from, so one counter in an unknown state
 * makes all of the reading's metrics NAN.
 */
static void clear_metrics_if_state_unknown(struct decoded_reading *reading)
{
	for (size_t i = 0; i < reading->n_counters; i++)
		if (reading->counters[i].reason == reading_decoder_unknown_state)
			for (size_t j = 0; j < reading->n_metrics; j++)
				reading->metrics[j].value = NAN;
}

/* Returns false, and reads nothing, if the member is not one of the names. */
static bool read_name(struct reading_decoder *decoder, struct json_reader *reader)
{
	for (size_t i = 0; i < N_CONTAINER_NAMES; i++) {
		if (json_at_key(reader, container_name_keys[i])) {
			decoder->reading.names.of[i] = read_string(&decoder->strings, reader);
			return true;
		}
	}
	return false;
}

static void read_reading(struct reading_decoder *decoder, struct json_reader *reader)
{
	struct pmud_reading *reading = &decoder->reading.public;

	*reading = (struct pmud_reading){ .cgroup_id = PMUD_UNKNOWN, .cpu = PMUD_UNKNOWN };
	decoder->reading.names = (struct container_names){};
	decoder->reading.n_counters = 0;
	decoder->reading.n_metrics = 0;
	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "profile"))
			reading->profile = read_string(&decoder->strings, reader);
		else if (json_at_key(reader, "cgroup"))
			reading->cgroup = read_string(&decoder->strings, reader);
		else if (json_at_key(reader, "cgroupId"))
			reading->cgroup_id = read_count(reader);
		else if (json_at_key(reader, "device"))
			reading->device = read_string(&decoder->strings, reader);
		else if (json_at_key(reader, "cpu"))
			reading->cpu = read_count(reader);
		else if (json_at_key(reader, "gone"))
			reading->gone = json_read_bool(reader);
		else if (json_at_key(reader, "counters"))
			read_counters(decoder, reader);
		else if (json_at_key(reader, "metrics"))
			read_metrics(decoder, reader);
		else if (!read_name(decoder, reader))
			json_skip_member(reader);

	if (!reading->profile)
		json_reader_fail(reader, -EBADMSG);
	if (reader->failure != 0 || (!reading->cgroup && !reading->device))
		return;
	clear_metrics_if_state_unknown(&decoder->reading);

	const int r = decoder->on_reading(decoder->userdata, &decoder->reading);

	if (r < 0)
		json_reader_fail(reader, r);
}

void reading_decoder_read(void *userdata, struct json_reader *reader)
{
	struct reading_decoder *decoder = userdata;

	decoder->time_ns = PMUD_UNKNOWN;
	decoder->elapsed_ns = PMUD_UNKNOWN;
	decoder->from_ns = PMUD_UNKNOWN;
	decoder->has_readings = false;
	decoder->incomplete = false;

	/* A string with its NUL is always shorter than its JSON with the quotes. */
	buffer_clear(&decoder->strings);
	if (!buffer_room(&decoder->strings, (size_t)(reader->end - reader->cursor)))
		json_reader_fail(reader, -ENOMEM);

	for (json_enter_object(reader); json_next_member(reader);) {
		if (json_at_key(reader, "timeNs")) {
			decoder->time_ns = read_count(reader);
		} else if (json_at_key(reader, "elapsedNs")) {
			decoder->elapsed_ns = read_count(reader);
		} else if (json_at_key(reader, "fromNs")) {
			decoder->from_ns = read_count(reader);
		} else if (json_at_key(reader, "readings")) {
			decoder->has_readings = true;
			for (json_enter_array(reader); json_next_item(reader);)
				read_reading(decoder, reader);
		} else if (json_at_key(reader, "incomplete")) {
			decoder->incomplete = json_read_bool(reader);
		} else {
			json_skip_member(reader);
		}
	}
}
