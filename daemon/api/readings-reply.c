#include "daemon/api/readings-reply.h"

#include "lib/base/json-writer.h"

enum {
	/* Large enough that few watchers ever have to join parts. */
	INTERVAL_PART_SIZE = 8 * 1024 * 1024,
};

void readings_reply_deinit(struct readings_reply *reply)
{
	buffer_deinit(&reply->text);
	reading_json_deinit(&reply->json);
}

static void begin_part(struct readings_reply *reply)
{
	if (reply->text.length > 0)
		return;
	json_begin_object(&reply->text, NULL);
	json_write_count(&reply->text, "timeNs", reply->time_ns);
	if (reply->elapsed_ns > 0)
		json_write_count(&reply->text, "elapsedNs", reply->elapsed_ns);
	json_begin_array(&reply->text, "readings");
}

static int send_part(struct readings_reply *reply, bool last)
{
	const bool interval = reply->elapsed_ns > 0;

	begin_part(reply);
	json_end_array(&reply->text);
	if (interval && !last)
		json_write_bool(&reply->text, "incomplete", true);
	json_end_object(&reply->text);

	const int r = call_reply(reply->call, &reply->text, interval || !last);

	if (reply->shared && r == 0)
		shared_read_add(reply->shared, &reply->text, last);
	buffer_clear(&reply->text);
	return r;
}

int readings_reply_add(struct readings_reply *reply, const struct series *series,
                       const struct totals *now, const struct totals *before)
{
	/*
	 * A removed cgroup that never ran has no row for any CPU, so its row of sums is sent, to
	 * show the client that it has gone.
	 */
	const size_t first_row = reply->per_cpu && now->n_rows > 1 ? 1 : 0;
	size_t part_size = before ? INTERVAL_PART_SIZE : CALL_PART_SIZE;
	_cleanup_(totals_deinit) struct totals start = {};
	struct series_reading reading;

	if (first_row > 0 && !before && series->common_start.profile &&
	    totals_copy(&start, &series->common_start, TOTALS_AFFECTED_CPUS) < 0)
		return -ENOMEM;

	/* Without 'more' there is one reply, and sending it past the limit gives the error. */
	if (!reply->call->more)
		part_size = CALL_REPLY_MAX;
	reply->json.for_tenant = peer_is_tenant(&reply->call->connection->peer);

	for (size_t row = first_row; row < now->n_rows && !reply->text.failed; row++) {
		const int r = reply->text.length > part_size ? send_part(reply, false) : 0;

		if (r != 0)
			return r;
		if (before)
			series_reading_of_interval(&reading, series, now, row, before);
		else
			series_reading_of_totals(&reading, series, now, row,
			                         first_row > 0 ? &start : &series->common_start);
		begin_part(reply);
		reading_json_write(&reply->json, &reply->text, series, &reading);
	}
	return buffer_status(&reply->text);
}

int readings_reply_finish(struct readings_reply *reply)
{
	return send_part(reply, true);
}
