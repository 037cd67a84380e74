#include "daemon/api/watch-call.h"

#include "daemon/api/readings-reply.h"
#include "lib/base/loop.h"

/* One series at the start of the current interval. */
struct series_snapshot {
	/* The series' serial. */
	struct hash_key key;
	/* Where its totals are among the values, or GONE once its end has been reported. */
	size_t offset;
};

#define GONE SIZE_MAX

struct watch_snapshots {
	struct hashmap by_serial;
	struct packed_values values;
};

struct watch_call {
	struct call call;
	struct read_query query;
	struct event *timer;
	uint64_t interval_ns;
	struct watch_snapshots snapshots;
	/* How many counters the caller's account is charged with. */
	size_t n_counters;
	/* CLOCK_MONOTONIC: when the snapshots were made. 0 until the first are. */
	uint64_t snapshot_ns;
	/* The last interval, while the client has yet to take some of it. */
	struct readings_reply reply;
};

static void snapshots_deinit(struct watch_snapshots *snapshots)
{
	hashmap_deinit(&snapshots->by_serial);
	packed_values_deinit(&snapshots->values);
}

static void pack_totals(struct packed_values *packed, const struct totals *totals)
{
	struct counter_value values[SYNTAX_EVENTS_MAX];

	serialize_number(&packed->bytes, totals->read_ns);
	serialize_number(&packed->bytes, totals->n_rows - 1);
	for (size_t row = 0; row < totals->n_rows; row++) {
		for (size_t i = 0; i < totals->profile->events.count; i++)
			values[i] = (struct counter_value){ .raw = totals_row(totals, row)[i] };
		packed_values_write(packed, totals->profile, values);
		if (row > 0)
			serialize_number(&packed->bytes, (uint64_t)totals->cpus[row]);
	}
}

static int unpack_totals(const struct packed_values *packed, size_t offset, struct totals *ret)
{
	struct deserializer in = packed_values_at(packed, offset);
	const uint64_t read_ns = deserialize_number(&in);
	const size_t n_cpus = deserialize_number(&in);
	struct counter_value values[SYNTAX_EVENTS_MAX];

	for (size_t row = 0; row <= n_cpus; row++) {
		struct profile *profile = packed_values_read(packed, &in, values);

		if (row > 0)
			totals_add_row(ret, (int32_t)deserialize_number(&in));
		else if (totals_reset(ret, profile, n_cpus) < 0)
			return -ENOMEM;
		for (size_t i = 0; i < profile->events.count; i++)
			totals_row(ret, row)[i] = values[i].raw;
	}
	ret->read_ns = read_ns;
	return 0;
}

static void watch_call_free(void *stream)
{
	struct watch_call *watch = stream;

	quota_hold(watch->call.connection->account, QUOTA_STREAM_ITEMS, watch->n_counters, 0);
	loop_remove(watch->timer);
	snapshots_deinit(&watch->snapshots);
	readings_reply_deinit(&watch->reply);
	read_query_deinit(&watch->query);
	free(watch);
}

DEFINE_CLEANUP(struct watch_call *, watch_call_free)

static int charge_counters(struct watch_call *watch, const struct selection *selection)
{
	const size_t count = read_query_count_counters(&watch->query, selection);
	const struct quota_limit limit = quota_hold(watch->call.connection->account,
	                                            QUOTA_STREAM_ITEMS, watch->n_counters, count);

	if (limit.name)
		return call_limit_exceeded(&watch->call, limit.name, limit.maximum);
	watch->n_counters = count;
	return 0;
}

/* Takes new snapshots and, unless previous is NULL, adds the differences from those to the reply.
 */
static int take_snapshots(struct watch_call *watch, const struct selection *selection,
                          const struct watch_snapshots *previous)
{
	static const struct totals none = {};
	struct watch_snapshots *snapshots = &watch->snapshots;
	_cleanup_(totals_deinit) struct totals totals = {};
	_cleanup_(totals_deinit) struct totals earlier = {};
	int r = 0;

	for (size_t i = 0; r == 0 && i < selection->count; i++) {
		struct series *series = selection->series[i];
		struct series_snapshot *now =
			hashmap_ensure(&snapshots->by_serial, series->serial, 0);
		const struct series_snapshot *before =
			previous ? hashmap_get(&previous->by_serial, series->serial, 0) : NULL;

		if (!now)
			return -ENOMEM;
		selection_prefetch(selection, i);
		now->offset = series_is_gone(series) ? GONE : snapshots->values.bytes.length;
		if (now->offset == GONE && (!previous || (before && before->offset == GONE)))
			continue;

		r = series_totals(series, &watch->query.counting->cpus, watch->query.per_cpu,
		                  &totals);
		if (r == 0 && now->offset != GONE)
			pack_totals(&snapshots->values, &totals);
		if (r == 0 && before)
			r = unpack_totals(&previous->values, before->offset, &earlier);
		if (r == 0 && previous)
			r = readings_reply_add(&watch->reply, series, &totals,
			                       before ? &earlier : &none);
	}
	return r != 0 ? r : buffer_status(&snapshots->values.bytes);
}

/* Takes new snapshots, and sends the differences from the last ones, if there are any. */
static int start_interval(struct watch_call *watch)
{
	const bool is_first = watch->snapshot_ns == 0;
	_cleanup_(selection_deinit) struct selection selection = {};
	_cleanup_(snapshots_deinit) struct watch_snapshots previous = watch->snapshots;
	int r = read_query_run(&watch->query, &watch->call, &selection);
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	watch->snapshots =
		(struct watch_snapshots){ .by_serial = HASHMAP_OF(struct series_snapshot) };
	watch->reply = (struct readings_reply){ .call = watch->call,
		                                .per_cpu = watch->query.per_cpu,
		                                .time_ns = clock_now_ns(CLOCK_REALTIME),
		                                .elapsed_ns = now_ns - watch->snapshot_ns };
	watch->snapshot_ns = now_ns;
	if (r == 0)
		r = charge_counters(watch, &selection);
	if (r == 0)
		r = take_snapshots(watch, &selection, is_first ? NULL : &previous);
	if (r != 0)
		return r;
	if (is_first)
		return loop_schedule(watch->timer, watch->interval_ns) < 0 ? -ENOMEM : 0;

	r = readings_reply_finish(&watch->reply);
	if (!readings_reply_is_pending(&watch->reply))
		readings_reply_deinit(&watch->reply);
	return r;
}

static void on_resume(void *stream)
{
	struct watch_call *watch = stream;

	if (!readings_reply_is_pending(&watch->reply))
		return;

	const int r = readings_reply_resume(&watch->reply);

	if (r != 0)
		connection_end_stream(watch->call.connection, r);
	else if (!readings_reply_is_pending(&watch->reply))
		readings_reply_deinit(&watch->reply);
}

static void on_ready(void *userdata)
{
	struct watch_call *watch = userdata;
	struct connection *connection = watch->call.connection;
	QUOTA_CHARGE_SCOPE(connection->account);

	if (!call_check_stream_access(connection))
		return;

	const int r = start_interval(watch);

	if (r != 0)
		connection_end_stream(connection, r);
}

static void on_interval(evutil_socket_t fd, short what, void *userdata)
{
	struct watch_call *watch = userdata;
	struct quota_account *account = watch->call.connection->account;

	if (watch->query.refresh.queue || connection_queued(watch->call.connection) > 0 ||
	    readings_reply_is_pending(&watch->reply))
		return;
	if (quota_check(account, QUOTA_CPU_TIME).name || quota_spend(account, QUOTA_CALLS).name)
		return;
	if (!read_query_start_wait(&watch->query, on_ready, watch))
		on_ready(watch);
}

int watch_call_start(const struct call *call, struct event_base *base, struct counting *counting,
                     uint64_t interval_ns)
{
	_cleanup_(watch_call_freep) struct watch_call *watch = malloc(sizeof(*watch));

	if (!watch)
		return -ENOMEM;
	*watch = (struct watch_call){
		.call = { .connection = call->connection, .more = true },
		.timer = event_new(base, -1, EV_PERSIST, on_interval, watch),
		.interval_ns = interval_ns,
	};

	int r = watch->timer ? read_query_init(&watch->query, call, counting) : -ENOMEM;

	if (r == 0 && !read_query_start_wait(&watch->query, on_ready, watch))
		r = start_interval(watch);
	if (r != 0)
		return r;
	connection_begin_stream(call->connection, TAKE(watch), watch_call_free);
	call->connection->stream_resume = on_resume;
	return 0;
}
