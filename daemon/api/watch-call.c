#include "daemon/api/watch-call.h"

#include "daemon/api/readings-reply.h"
#include "lib/base/loop.h"

/* One series at the start of the current interval. */
struct series_snapshot {
	/* The series' serial. */
	struct hash_key key;
	/* Its end has been reported, or came before the watch began. */
	bool gone;
	struct totals totals;
};

struct watch_call {
	struct call call;
	struct read_query query;
	struct event *timer;
	uint64_t interval_ns;
	struct hashmap snapshots;
	/* How many counters the caller's account is charged with. */
	size_t n_counters;
	/* CLOCK_MONOTONIC: when the snapshots were made. 0 until the first are. */
	uint64_t snapshot_ns;
};

static void snapshots_deinit(struct hashmap *snapshots)
{
	for (size_t i = 0; i < snapshots->count; i++)
		totals_deinit(&((struct series_snapshot *)hashmap_at(snapshots, i))->totals);
	hashmap_deinit(snapshots);
}

static void watch_call_free(void *stream)
{
	struct watch_call *watch = stream;

	quota_hold(watch->call.connection->account, QUOTA_STREAM_ITEMS, watch->n_counters, 0);
	loop_remove(watch->timer);
	snapshots_deinit(&watch->snapshots);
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

/* Takes new snapshots, and sends the differences from the last ones, if there are any. */
static int start_interval(struct watch_call *watch)
{
	const struct read_query *query = &watch->query;
	const bool is_first = watch->snapshot_ns == 0;
	_cleanup_(selection_deinit) struct selection selection = {};
	_cleanup_(readings_reply_deinit) struct readings_reply reply = { .call = &watch->call };
	_cleanup_(snapshots_deinit) struct hashmap previous = watch->snapshots;
	_cleanup_(totals_deinit) struct totals spare = {};
	int r = read_query_run(query, &watch->call, &selection);
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	watch->snapshots = (struct hashmap)HASHMAP_OF(struct series_snapshot);
	if (r == 0)
		r = charge_counters(watch, &selection);
	reply.per_cpu = query->per_cpu;
	reply.time_ns = clock_now_ns(CLOCK_REALTIME);
	reply.elapsed_ns = now_ns - watch->snapshot_ns;
	watch->snapshot_ns = now_ns;

	for (size_t i = 0; r == 0 && i < selection.count; i++) {
		struct series *series = selection.series[i];
		struct series_snapshot *now = hashmap_ensure(&watch->snapshots, series->serial, 0);
		struct series_snapshot *before = hashmap_get(&previous, series->serial, 0);
		struct series_snapshot zero = {};

		if (!now)
			return -ENOMEM;
		if (!before)
			before = &zero;
		now->gone = series_is_gone(series);
		if (now->gone && (is_first || before->gone))
			continue;
		r = series_totals(series, &query->counting->cpus, query->per_cpu, &spare);
		if (r == 0 && !is_first)
			r = readings_reply_add(&reply, series, &spare, &before->totals);

		/* The memory of the old snapshot is used again for the next series. */
		now->totals = spare;
		spare = before->totals;
		before->totals = (struct totals){};
	}
	if (r != 0)
		return r;
	if (!is_first)
		return readings_reply_finish(&reply);
	return loop_schedule(watch->timer, watch->interval_ns) < 0 ? -ENOMEM : 0;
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

	if (watch->query.refresh.queue || connection_queued(watch->call.connection) > 0)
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
	return 0;
}
