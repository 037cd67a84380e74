#include "lib/client/snapshot.h"

#include "lib/base/array.h"
#include "lib/base/error.h"

#include <math.h>

/* Returns NULL only if memory runs out. */
static void *copy_array(const void *items, size_t count, size_t item_size)
{
	void *copy = reallocarray(NULL, MAX(count, 1), item_size);

	return copy && count > 0 ? memcpy(copy, items, count * item_size) : copy;
}

static int add_reading(void *userdata, const struct decoded_reading *reading)
{
	struct pmud_snapshot *snapshot = userdata;
	struct decoded_reading *copy = ARRAY_APPEND(snapshot->readings, snapshot->n_readings);

	if (!copy)
		return -ENOMEM;
	*copy = *reading;
	copy->counters = copy_array(copy->counters, copy->n_counters, sizeof(*copy->counters));
	copy->metrics = copy_array(copy->metrics, copy->n_metrics, sizeof(*copy->metrics));
	return copy->counters && copy->metrics ? 0 : -ENOMEM;
}

struct pmud_snapshot *snapshot_new(void)
{
	struct pmud_snapshot *snapshot = calloc(1, sizeof(*snapshot));

	if (snapshot) {
		snapshot->decoder.on_reading = add_reading;
		snapshot->decoder.userdata = snapshot;
	}
	return snapshot;
}

void snapshot_add_reply(void *userdata, struct json_reader *reader)
{
	struct pmud_snapshot *snapshot = userdata;
	struct snapshot_reply *reply = ARRAY_APPEND(snapshot->replies, snapshot->n_replies);
	const char *start = reader->cursor;

	if (reply) {
		reading_decoder_read(&snapshot->decoder, reader);
		reply->strings = buffer_take(&snapshot->decoder.strings);
		reply->json = strndup(start, (size_t)(reader->cursor - start));
	}
	if (!reply || !reply->json)
		json_reader_fail(reader, -ENOMEM);
}

int snapshot_receive(struct pmud_snapshot **snapshot, struct varlink *connection,
                     struct pmud_error *error)
{
	if (!*snapshot)
		*snapshot = snapshot_new();
	if (!*snapshot)
		return error_oom(error);

	const int r = varlink_receive_with(connection, snapshot_add_reply, *snapshot, error);

	if (r == 0 && !(*snapshot)->decoder.has_readings)
		return error_set(error, -EBADMSG, "the reply does not hold readings");
	return r;
}

void pmud_snapshot_free(struct pmud_snapshot *snapshot)
{
	if (!snapshot)
		return;
	for (size_t i = 0; i < snapshot->n_readings; i++) {
		free(snapshot->readings[i].counters);
		free(snapshot->readings[i].metrics);
	}
	for (size_t i = 0; i < snapshot->n_replies; i++) {
		free(snapshot->replies[i].strings);
		free(snapshot->replies[i].json);
	}
	free(snapshot->readings);
	free(snapshot->replies);
	reading_decoder_deinit(&snapshot->decoder);
	free(snapshot);
}

double snapshot_rate(const struct pmud_snapshot *snapshot, const struct pmud_counter *counter)
{
	/* An RDMA counter has no runningNs, and its enabledNs is the time between its two reads. */
	const bool has_own_time = counter->running_ns == PMUD_UNKNOWN && counter->enabled_ns > 0;
	const int64_t ns = has_own_time ? counter->enabled_ns : snapshot->decoder.elapsed_ns;

	if (counter->value == PMUD_UNKNOWN)
		return NAN;
	return (double)counter->value * counter->scale / ((double)ns / 1e9);
}

json_t *snapshot_to_json(const struct pmud_snapshot *snapshot)
{
	_cleanup_json_ json_t *whole = json_loads(snapshot->replies[0].json, 0, NULL);

	for (size_t i = 1; i < snapshot->n_replies; i++) {
		_cleanup_json_ json_t *part = json_loads(snapshot->replies[i].json, 0, NULL);

		if (json_array_extend(json_object_get(whole, "readings"),
		                      json_object_get(part, "readings")) < 0)
			return NULL;
	}
	json_object_del(whole, "incomplete");
	return TAKE(whole);
}

int64_t pmud_snapshot_time_ns(const struct pmud_snapshot *snapshot)
{
	return snapshot->decoder.time_ns;
}

int64_t pmud_snapshot_elapsed_ns(const struct pmud_snapshot *snapshot)
{
	return snapshot->decoder.elapsed_ns;
}

const struct pmud_reading *pmud_snapshot_reading(const struct pmud_snapshot *snapshot, size_t index)
{
	return index < snapshot->n_readings ? &snapshot->readings[index].public : NULL;
}

const struct pmud_counter *pmud_reading_counter(const struct pmud_reading *reading, size_t index)
{
	const struct decoded_reading *whole = (const struct decoded_reading *)reading;

	return index < whole->n_counters ? &whole->counters[index] : NULL;
}

const struct pmud_metric *pmud_reading_metric(const struct pmud_reading *reading, size_t index)
{
	const struct decoded_reading *whole = (const struct decoded_reading *)reading;

	return index < whole->n_metrics ? &whole->metrics[index] : NULL;
}
