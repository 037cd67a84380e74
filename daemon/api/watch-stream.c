#include "daemon/api/watch-stream.h"

#include "daemon/api/readings-reply.h"
#include "lib/base/loop.h"

/* One series at the start of the current interval. */
struct series_snapshot {
	uint64_t serial;
	/* Its end has been reported, or came before the watch began. */
	bool gone;
	struct totals totals;
};

struct snapshot_list {
	/* Sorted by serial. */
	struct series_snapshot *items;
	size_t count;
};

struct watch_stream {
	struct call call;
	struct read_query query;
	struct event *timer;
	uint64_t interval_ns;
	struct snapshot_list snapshots;
	/* How many counters the caller's account is charged with. */
	size_t n_counters;
	/* CLOCK_MONOTONIC: when the snapshots were made. 0 until the first are. */
	uint64_t snapshot_ns;
};

static void snapshots_deinit(struct snapshot_list *snapshots)
{
	for (size_t i = 0; i < snapshots->count; i++)
		totals_deinit(&snapshots->items[i].totals);
	free(snapshots->items);
	*snapshots = (struct snapshot_list){};
}

static int compare_snapshots(const void *left, const void *right)
{
	const struct series_snapshot *a = left;
	const struct series_snapshot *b = right;

	return (a->serial > b->serial) - (a->serial < b->serial);
}

static struct series_snapshot *snapshots_find(const struct snapshot_list *snapshots,
                                              uint64_t serial)
{
	const struct series_snapshot key = { .serial = serial };

	return snapshots->count > 0 ? bsearch(&key, snapshots->items, snapshots->count, sizeof(key),
	                                      compare_snapshots)
	                            : NULL;
}

static void watch_stream_free(void *stream)
{
	struct watch_stream *watch = stream;

	quota_hold(watch->call.connection->account, QUOTA_STREAM_ITEMS, watch->n_counters, 0);
	loop_remove(watch->timer);
	snapshots_deinit(&watch->snapshots);
	read_query_deinit(&watch->query);
	free(watch);
}

DEFINE_CLEANUP(struct watch_stream *, watch_stream_free)

static int add_differences(const struct watch_stream *watch, struct readings_reply *reply,
                           const struct series *series, const struct totals *now,
                           const struct series_snapshot *before)
{
	static const struct totals nothing = {};
	struct series_reading reading;
	int r = 0;

	for (size_t row = read_query_first_row(&watch->query, now); r == 0 && row < now->n_rows;
	     row++) {
		series_reading_of_interval(&reading, series, now, row,
		                           before ? &before->totals : &nothing);
		r = readings_reply_add(reply, series, &reading);
	}
	return r;
}

static int charge_counters(struct watch_stream *watch, const struct selection *selection)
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
static int start_interval(struct watch_stream *watch)
{
	const bool is_first = watch->snapshot_ns == 0;
	_cleanup_(selection_deinit) struct selection selection = {};
	_cleanup_(readings_reply_deinit) struct readings_reply reply = { .call = &watch->call };
	_cleanup_(snapshots_deinit) struct snapshot_list snapshots = {};
	_cleanup_(totals_deinit) struct totals spare = {};
	int r = read_query_run(&watch->query, &watch->call, &selection);
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (r == 0)
		r = charge_counters(watch, &selection);
	if (r != 0)
		return r;
	reply.time_ns = clock_now_ns(CLOCK_REALTIME);
	reply.elapsed_ns = now_ns - watch->snapshot_ns;
	snapshots.items = calloc(selection.count + 1, sizeof(*snapshots.items));
	if (!snapshots.items)
		return -ENOMEM;

	for (size_t i = 0; r == 0 && i < selection.count; i++) {
		struct series *series = selection.series[i];
		struct series_snapshot *before = snapshots_find(&watch->snapshots, series->serial);
		struct series_snapshot *snapshot = &snapshots.items[snapshots.count++];

		*snapshot = (struct series_snapshot){ .serial = series->serial,
			                              .gone = series_is_gone(series) };
		if (snapshot->gone && (is_first || (before && before->gone)))
			continue;
		r = series_totals(series, &watch->query.counting->cpus, watch->query.per_cpu,
		                  &spare);
		if (r == 0 && !is_first)
			r = add_differences(watch, &reply, series, &spare, before);

		/* The memory of the old snapshot is used again for the next series. */
		snapshot->totals = spare;
		spare = before ? before->totals : (struct totals){};
		if (before)
			before->totals = (struct totals){};
	}
	if (r != 0)
		return r;

	qsort(snapshots.items, snapshots.count, sizeof(*snapshots.items), compare_snapshots);
	snapshots_deinit(&watch->snapshots);
	watch->snapshots = snapshots;
	watch->snapshot_ns = now_ns;
	snapshots = (struct snapshot_list){};
	if (!is_first)
		return readings_reply_finish(&reply);
	return loop_schedule(watch->timer, watch->interval_ns) < 0 ? -ENOMEM : 0;
}

static void on_ready(void *userdata)
{
	struct watch_stream *watch = userdata;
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
	struct watch_stream *watch = userdata;
	struct quota_account *account = watch->call.connection->account;

	if (watch->query.refresh.queue || connection_queued(watch->call.connection) > 0)
		return;
	if (quota_check(account, QUOTA_CPU_TIME).name || quota_spend(account, QUOTA_CALLS).name)
		return;
	if (!read_query_start_wait(&watch->query, on_ready, watch))
		on_ready(watch);
}

int watch_stream_start(const struct call *call, struct event_base *base, struct counting *counting,
                       uint64_t interval_ns)
{
	_cleanup_(watch_stream_freep) struct watch_stream *watch = malloc(sizeof(*watch));

	if (!watch)
		return -ENOMEM;
	*watch = (struct watch_stream){
		.call = { .connection = call->connection, .more = true },
		.timer = event_new(base, -1, EV_PERSIST, on_interval, watch),
		.interval_ns = interval_ns,
	};

	int r = watch->timer ? read_query_init(&watch->query, call, counting) : -ENOMEM;

	if (r == 0 && !read_query_start_wait(&watch->query, on_ready, watch))
		r = start_interval(watch);
	if (r != 0)
		return r;
	connection_begin_stream(call->connection, TAKE(watch), watch_stream_free);
	return 0;
}
