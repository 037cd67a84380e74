#include "cli/top/interval.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/json-reader.h"
#include "lib/client/counter-state.h"

#include <math.h>

void interval_deinit(struct interval *interval)
{
	free(interval->readings);
	free(interval->items);
	string_pool_deinit(&interval->names);
	*interval = (struct interval){};
}

/* null leaves *ret as it is, and gives false. */
static bool read_name(struct interval *interval, struct json_reader *reader, const char **ret)
{
	struct json_text text;

	if (!json_read_string(reader, &text))
		return false;

	const char *kept = string_pool_intern(&interval->names, text.data, text.length);

	if (!kept)
		return json_reader_fail(reader, -ENOMEM);
	*ret = kept;
	return true;
}

/* A state that a newer daemon has made up is not to be trusted. */
static enum pmud_state read_state(struct json_reader *reader)
{
	struct json_text text;

	if (!json_read_string(reader, &text))
		return PMUD_STATE_UNSUPPORTED;
	for (enum pmud_state state = 0; (int)state < N_COUNTER_STATES; state++)
		if (json_text_is(text, pmud_state_name(state)))
			return state;
	return PMUD_STATE_UNSUPPORTED;
}

static double read_count(struct json_reader *reader)
{
	uint64_t count = 0;

	return json_read_count(reader, &count) ? (double)count : (double)NAN;
}

static double read_float(struct json_reader *reader, double if_null)
{
	double number = 0;

	return json_read_float(reader, &number) ? number : if_null;
}

static struct item read_item(struct interval *interval, struct json_reader *reader, bool is_metric)
{
	struct item item = { "", "", "", is_metric, PMUD_STATE_COUNTED, NAN, NAN, NAN };
	double enabled_ns = NAN;
	double scale = 1;

	for (json_enter_object(reader); json_next_member(reader);) {
		if (json_at_key(reader, "event") || json_at_key(reader, "name"))
			read_name(interval, reader, &item.name);
		else if (json_at_key(reader, "state"))
			item.state = read_state(reader);
		else if (json_at_key(reader, "value"))
			item.quantity = is_metric ? read_float(reader, NAN) : read_count(reader);
		else if (json_at_key(reader, "enabledNs"))
			enabled_ns = read_count(reader);
		else if (json_at_key(reader, "runningNs"))
			item.running = read_count(reader);
		else if (json_at_key(reader, "scale"))
			scale = read_float(reader, 1);
		else if (json_at_key(reader, "unit"))
			read_name(interval, reader, &item.unit);
		else if (json_at_key(reader, "reason"))
			read_name(interval, reader, &item.reason);
		else
			json_skip_member(reader);
	}
	item.quantity *= scale;
	if (isnan(item.running))
		item.seconds = enabled_ns / 1e9;
	item.running /= enabled_ns;
	return item;
}

static void read_items(struct interval *interval, struct json_reader *reader, bool are_metrics)
{
	for (json_enter_array(reader); json_next_item(reader);) {
		struct item *item = ARRAY_APPEND(interval->items, interval->n_items);

		if (item)
			*item = read_item(interval, reader, are_metrics);
		else
			json_reader_fail(reader, -ENOMEM);
	}
}

static struct reading read_reading(struct interval *interval, struct json_reader *reader)
{
	struct reading reading = { "", "", .first_item = interval->n_items };

	for (json_enter_object(reader); json_next_member(reader);) {
		if (json_at_key(reader, "profile"))
			read_name(interval, reader, &reading.profile);
		else if (json_at_key(reader, "cgroup"))
			read_name(interval, reader, &reading.name);
		else if (json_at_key(reader, "device"))
			reading.is_device = read_name(interval, reader, &reading.name);
		else if (json_at_key(reader, "gone"))
			reading.gone = json_read_bool(reader);
		else if (json_at_key(reader, "counters"))
			read_items(interval, reader, false);
		else if (json_at_key(reader, "metrics"))
			read_items(interval, reader, true);
		else
			json_skip_member(reader);
	}
	reading.n_items = interval->n_items - reading.first_item;
	return reading;
}

static void read_readings(struct interval *interval, struct json_reader *reader)
{
	for (json_enter_array(reader); json_next_item(reader);) {
		struct reading *reading = ARRAY_APPEND(interval->readings, interval->n_readings);

		if (reading)
			*reading = read_reading(interval, reader);
		else
			json_reader_fail(reader, -ENOMEM);
	}
}

static void read_parameters(struct interval *interval, struct json_reader *reader)
{
	for (json_enter_object(reader); json_next_member(reader);) {
		if (json_at_key(reader, "timeNs"))
			json_read_count(reader, &interval->time_ns);
		else if (json_at_key(reader, "elapsedNs"))
			json_read_count(reader, &interval->elapsed_ns);
		else if (json_at_key(reader, "readings"))
			read_readings(interval, reader);
		else if (json_at_key(reader, "incomplete"))
			interval->incomplete = json_read_bool(reader);
		else
			json_skip_member(reader);
	}
}

int interval_add(struct interval *interval, const char *message, size_t length)
{
	_cleanup_(json_reader_deinit) struct json_reader reader = {};

	interval->elapsed_ns = 0;
	interval->incomplete = false;
	json_reader_init(&reader, message, length);
	for (json_enter_object(&reader); json_next_member(&reader);) {
		if (json_at_key(&reader, "parameters"))
			read_parameters(interval, &reader);
		else
			json_skip_member(&reader);
	}

	const int r = json_reader_finish(&reader);

	return r == 0 && interval->elapsed_ns == 0 ? -EBADMSG : r;
}
