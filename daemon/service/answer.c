#include "service/answer.h"

#include "varlink/json-writer.h"

enum {
	/* Small enough to leave while the next is being written. */
	TOTALS_PART_SIZE = 128 * 1024,
	/* Large enough that few watchers ever have to join parts. */
	INTERVAL_PART_SIZE = 8 * 1024 * 1024,
};

void answer_deinit(struct answer *answer)
{
	buffer_deinit(&answer->text);
}

static void write_figures(struct buffer *out, const struct count *count)
{
	const struct tally *tally = &count->tally;

	if (count->known) {
		json_write_count(out, "value", tally->value);
		json_write_count(out, "raw", tally->counts.raw);
	} else {
		json_write_null(out, "value");
	}
	if (tally->since_ns == 0)
		return;
	json_write_count(out, "enabledNs", tally->counts.enabled_ns);
	json_write_count(out, "runningNs", tally->counts.running_ns);
	json_write_count(out, "sinceNs", tally->since_ns);

	/* While a fault lasts, how much it hides is not known. */
	if (!tally->fault.cause)
		json_write_count(out, "missedNs", tally->missed_ns);
}

static void write_counter(struct buffer *out, const struct pmud_event *event,
                          const struct count *count)
{
	json_begin_object(out, NULL);
	json_write_string(out, "event", event->name);
	json_write_string(out, "state", pmud_state_name(count->state));
	write_figures(out, count);

	if (event->unit[0] != '\0' || event->scale != 1)
		json_write_float(out, "scale", event->scale);
	if (event->unit[0] != '\0')
		json_write_string(out, "unit", event->unit);
	if (!state_is_whole(count->state)) {
		_cleanup_(buffer_deinit) struct buffer reason = {};

		count_explain(count, event->name, &reason);
		out->failed |= reason.failed;
		json_write_string(out, "reason", buffer_text(&reason));
	}
	json_end_object(out);
}

static void write_reading(struct buffer *out, const struct series *series,
                          const struct reading *reading)
{
	const struct profile *profile = reading->profile;

	json_begin_object(out, NULL);
	json_write_string(out, "profile", profile->name);
	json_write_path(out, "cgroup", series->path);
	json_write_count(out, "cgroupId", series->cgroup_id);
	if (reading->cpu != TOTALS_SUM)
		json_write_count(out, "cpu", (uint64_t)reading->cpu);
	if (series_gone(series))
		json_write_bool(out, "gone", true);

	json_begin_array(out, "counters");
	for (size_t i = 0; i < profile->events.count; i++)
		write_counter(out, &profile->events.events[i], &reading->counts[i]);
	json_end_array(out);

	if (profile->n_metrics > 0) {
		json_begin_array(out, "metrics");
		for (size_t i = 0; i < profile->n_metrics; i++) {
			json_begin_object(out, NULL);
			json_write_string(out, "name", profile->metrics[i].name);
			json_write_float(out, "value", reading->metrics[i]);
			if (reading->since_common_start[i])
				json_write_count(out, "sinceNs", series->common_start_ns);
			json_end_object(out);
		}
		json_end_array(out);
	}
	json_end_object(out);
}

static void begin_part(struct answer *answer)
{
	if (answer->text.length > 0)
		return;
	json_begin_object(&answer->text, NULL);
	json_write_count(&answer->text, "timeNs", answer->time_ns);
	if (answer->elapsed_ns > 0)
		json_write_count(&answer->text, "elapsedNs", answer->elapsed_ns);
	json_begin_array(&answer->text, "readings");
}

static int send_part(struct answer *answer, bool last)
{
	const bool interval = answer->elapsed_ns > 0;

	begin_part(answer);
	json_end_array(&answer->text);
	if (interval && !last)
		json_write_bool(&answer->text, "incomplete", true);
	json_end_object(&answer->text);

	const int r = call_reply(answer->call, &answer->text, interval || !last);

	if (answer->recent && r == 0)
		recent_answer_add(answer->recent, &answer->text, last);
	buffer_clear(&answer->text);
	return r;
}

int answer_add(struct answer *answer, const struct series *series, const struct reading *reading)
{
	size_t part_size = answer->elapsed_ns > 0 ? INTERVAL_PART_SIZE : TOTALS_PART_SIZE;

	/* Without 'more' there is one reply, and sending it past the limit gives the error. */
	if (!answer->call->more)
		part_size = CALL_REPLY_MAX;
	if (answer->text.length > part_size) {
		const int r = send_part(answer, false);

		if (r != 0)
			return r;
	}
	begin_part(answer);
	write_reading(&answer->text, series, reading);
	return buffer_status(&answer->text);
}

int answer_finish(struct answer *answer)
{
	return send_part(answer, true);
}
