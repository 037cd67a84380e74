#include "daemon/api/readings-reply.h"

#include "daemon/api/access.h"
#include "lib/base/json-writer.h"

enum {
	/* Large enough that few watchers ever have to join parts. */
	INTERVAL_PART_SIZE = 8 * 1024 * 1024,
	/* A Read without 'more' whose answer is no longer than this is written in one go. */
	WHOLE_REPLY_SIZE = 1024 * 1024,
	/* More than a reply has besides its readings, and than most readings have. */
	ENVELOPE_SIZE = 256,
	READING_SIZE = 8 * 1024,
};

void readings_reply_deinit(struct readings_reply *reply)
{
	if (reply->backlog.count > 0)
		connection_hold(reply->call.connection, 0);
	reading_backlog_deinit(&reply->backlog);
	free(TAKE(reply->reading));
	buffer_deinit(&reply->text);
	reading_json_deinit(&reply->json);
}

static bool is_interval(const struct readings_reply *reply)
{
	return reply->elapsed_ns > 0;
}

static void begin_part(struct readings_reply *reply)
{
	if (reply->text.length > 0 || reply->sent_size > 0)
		return;
	buffer_room(&reply->text, CALL_PART_SIZE + READING_SIZE);
	json_begin_object(&reply->text, NULL);
	json_write_count(&reply->text, "timeNs", reply->time_ns);
	if (is_interval(reply))
		json_write_count(&reply->text, "elapsedNs", reply->elapsed_ns);
	json_begin_array(&reply->text, "readings");
}

/* Sends the text so far, and leaves the reply open. */
static int send_piece(struct readings_reply *reply)
{
	const int r = call_reply_piece(&reply->call, &reply->text, reply->sent_size == 0, false);

	reply->sent_size += reply->text.length;
	buffer_clear(&reply->text);
	return r;
}

static int end_part(struct readings_reply *reply, bool last)
{
	int r = 0;

	begin_part(reply);
	json_end_array(&reply->text);
	if (is_interval(reply) && !last)
		json_write_bool(&reply->text, "incomplete", true);
	json_end_object(&reply->text);

	if (reply->sent_size > 0)
		r = call_reply_piece(&reply->call, &reply->text, false, true);
	else
		r = call_reply(&reply->call, &reply->text, is_interval(reply) || !last);
	if (reply->shared &&
	    (r != 0 || reply->sent_size > 0 || !shared_read_add(reply->shared, &reply->text, last)))
		reply->shared = NULL;
	reply->sent_size = 0;
	buffer_clear(&reply->text);
	return r;
}

/* To be called before another reading is written, so that the last reply is never empty. */
static int send_if_full(struct readings_reply *reply)
{
	if (reply->text.length <= CALL_PART_SIZE)
		return 0;
	if (!reply->call.more)
		return send_piece(reply);
	if (is_interval(reply) && reply->sent_size + reply->text.length <= INTERVAL_PART_SIZE)
		return send_piece(reply);
	return end_part(reply, false);
}

static void write_reading(struct readings_reply *reply, const struct series *series,
                          const struct series_reading *reading)
{
	if (reply->text.length > 0 || reply->sent_size > 0)
		buffer_putc(&reply->text, ',');
	else
		begin_part(reply);
	reading_json_write(&reply->json, &reply->text, series, reading);
}

static int add_to_backlog(struct readings_reply *reply, struct series *series,
                          const struct series_reading *reading)
{
	if (!reply->call.more) {
		const size_t size = reading_json_size(&reply->json, series, reading);

		if (size == 0)
			return -ENOMEM;
		reply->backlog_json_size += size + 1;
		if (reply->text.length + reply->backlog_json_size + ENVELOPE_SIZE > CALL_REPLY_MAX)
			return call_limit_exceeded(&reply->call, "replyBytes", CALL_REPLY_MAX);
	}
	return reading_backlog_add(&reply->backlog, series, reading);
}

static int add_reading(struct readings_reply *reply, struct series *series,
                       const struct series_reading *reading)
{
	/* Without 'more', nothing can be sent until it is known that all of it fits in one reply.
	 */
	if (!reply->call.more) {
		reply->is_behind = reply->text.length > WHOLE_REPLY_SIZE;
	} else if (reply->text.length > CALL_PART_SIZE) {
		const int r = send_if_full(reply);

		if (r != 0)
			return r;
		reply->is_behind = !reply->shared && connection_queued(reply->call.connection) > 0;
	}
	if (reply->is_behind)
		return add_to_backlog(reply, series, reading);
	write_reading(reply, series, reading);
	return buffer_status(&reply->text);
}

static int begin_adding(struct readings_reply *reply)
{
	if (reply->reading)
		return 0;
	reply->reading = malloc(sizeof(*reply->reading));
	if (!reply->reading)
		return -ENOMEM;
	reply->reading->n_exact = 0;
	reply->json.for_tenant = peer_is_tenant(&reply->call.connection->peer);
	reply->json.names = reply->call.connection->access->policy->names;
	return 0;
}

int readings_reply_add(struct readings_reply *reply, struct series *series,
                       const struct totals *now, const struct totals *before)
{
	/*
	 * A cgroup that has no row for any CPU gets its row of sums. It has been removed and never
	 * ran, or has given up its rows.
	 */
	const size_t first_row = reply->per_cpu && now->n_rows > 1 ? 1 : 0;
	const struct totals *start = &series->common_start;
	struct totals unpacked = {};
	int r = 0;

	if (begin_adding(reply) < 0)
		return -ENOMEM;
	if (first_row > 0 && !before && start->profile) {
		r = totals_copy(&unpacked, start, TOTALS_AFFECTED_CPUS);
		start = &unpacked;
	}

	for (size_t row = first_row; r == 0 && row < now->n_rows; row++) {
		if (before)
			series_reading_of_interval(reply->reading, series, now, row, before);
		else
			series_reading_of_totals(reply->reading, series, now, row, start);
		r = add_reading(reply, series, reply->reading);
	}
	if (start == &unpacked)
		totals_deinit(&unpacked);
	return r;
}

int readings_reply_add_totals(struct readings_reply *reply, const struct selection *selection,
                              const struct cpus *cpus)
{
	_cleanup_(totals_deinit) struct totals totals = {};
	const size_t n_online = cpus_online(cpus);
	int r = begin_adding(reply);

	for (size_t i = 0; r == 0 && i < selection->count; i++) {
		struct series *series = selection->series[i];

		selection_prefetch(selection, i);
		if (!reply->per_cpu &&
		    series_reading_of_exact_sums(reply->reading, series, n_online)) {
			r = add_reading(reply, series, reply->reading);
			continue;
		}
		r = series_totals(series, cpus, reply->per_cpu, &totals);
		if (r == 0)
			r = readings_reply_add(reply, series, &totals, NULL);
	}
	return r;
}

static int send_backlog(struct readings_reply *reply)
{
	struct series_reading reading;

	while (readings_reply_is_pending(reply)) {
		const int r = send_if_full(reply);

		if (r != 0)
			return r;
		if (reply->text.length == 0 && connection_queued(reply->call.connection) > 0) {
			buffer_deinit(&reply->text);
			return 0;
		}

		struct series *series = reading_backlog_take(&reply->backlog, &reading);

		write_reading(reply, series, &reading);
		series_unref(series);
	}
	return end_part(reply, true);
}

/* An error can only come between replies. Without 'more' there is none, so the connection closes.
 */
static int end_open_part(struct readings_reply *reply)
{
	if (reply->sent_size == 0)
		return 0;
	return reply->call.more ? end_part(reply, false) : -ECANCELED;
}

int readings_reply_finish(struct readings_reply *reply)
{
	free(TAKE(reply->reading));
	if (readings_reply_is_pending(reply) &&
	    connection_hold(reply->call.connection, reading_backlog_size(&reply->backlog)) < 0) {
		const int r = end_open_part(reply);

		return r != 0 ? r
		              : call_limit_exceeded(&reply->call, "queuedBytes",
		                                    CONNECTION_QUEUE_MAX);
	}
	return send_backlog(reply);
}

int readings_reply_resume(struct readings_reply *reply)
{
	struct connection *connection = reply->call.connection;
	QUOTA_CHARGE_SCOPE(connection->account);

	if (connection->owner->access_ops->renew(connection->access))
		return send_backlog(reply);

	const int r = end_open_part(reply);

	return r != 0 ? r : call_deny(&reply->call);
}
