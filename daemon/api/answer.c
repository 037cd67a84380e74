#include "daemon/api/answer.h"

#include "lib/base/json-writer.h"

enum {
	/* Small enough to leave while the next is being written. */
	TOTALS_PART_SIZE = 80 * 1024,
	/* Large enough that few watchers ever have to join parts. */
	INTERVAL_PART_SIZE = 8 * 1024 * 1024,
};

void answer_deinit(struct answer *answer)
{
	buffer_deinit(&answer->text);
	reading_json_deinit(&answer->json);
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

int answer_add(struct answer *answer, const struct series *series,
               const struct series_reading *reading)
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
	answer->json.for_tenant = access_is_tenant(&answer->call->connection->access);
	reading_json_write(&answer->json, &answer->text, series, reading);
	return buffer_status(&answer->text);
}

int answer_finish(struct answer *answer)
{
	return send_part(answer, true);
}
