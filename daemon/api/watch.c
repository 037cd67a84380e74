#include "daemon/api/watch.h"

#include "daemon/api/answer.h"
#include "lib/base/loop.h"

struct mark {
	uint64_t serial;
	/* Its end has been reported, or came before the watch began. */
	bool gone;
	struct totals totals;
};

struct marks {
	/* By serial. */
	struct mark *items;
	size_t count;
};

struct watch {
	struct call call;
	struct counting *counting;
	struct query query;
	struct event *timer;
	uint64_t interval_ns;
	struct refresh_request refresh_request;
	struct marks marks;
	/* What the caller's account holds for them. */
	size_t n_counters;
	/* CLOCK_MONOTONIC: when the marks were made. 0 until the first are. */
	uint64_t marked_ns;
};

static void marks_deinit(struct marks *marks)
{
	for (size_t i = 0; i < marks->count; i++)
		totals_deinit(&marks->items[i].totals);
	free(marks->items);
	*marks = (struct marks){};
}

static int compare_marks(const void *left, const void *right)
{
	const struct mark *a = left;
	const struct mark *b = right;

	return (a->serial > b->serial) - (a->serial < b->serial);
}

static struct mark *marks_find(const struct marks *marks, uint64_t serial)
{
	const struct mark key = { .serial = serial };

	return marks->count > 0
	               ? bsearch(&key, marks->items, marks->count, sizeof(key), compare_marks)
	               : NULL;
}

static void watch_free(void *stream)
{
	struct watch *watch = stream;

	account_hold(watch->call.connection->account, QUOTA_WATCHED_COUNTERS, watch->n_counters, 0);
	refresh_request_cancel(&watch->refresh_request);
	loop_remove(watch->timer);
	marks_deinit(&watch->marks);
	query_deinit(&watch->query);
	free(watch);
}

DEFINE_CLEANUP(struct watch *, watch_free)

static int report(const struct watch *watch, struct answer *answer, const struct series *series,
                  const struct totals *now, const struct mark *before)
{
	static const struct totals nothing = {};
	struct series_reading reading;
	int r = 0;

	for (size_t row = query_first_row(&watch->query, now); r == 0 && row < now->n_rows; row++) {
		series_reading_of_interval(&reading, series, now, row,
		                           before ? &before->totals : &nothing);
		r = answer_add(answer, series, &reading);
	}
	return r;
}

/* 1 if an error ended the call. */
static int reserve(struct watch *watch, const struct selection *selection)
{
	const size_t count = query_count_counters(&watch->query, selection, watch->counting);
	const struct quota_limit limit = account_hold(
		watch->call.connection->account, QUOTA_WATCHED_COUNTERS, watch->n_counters, count);

	if (limit.name)
		return call_limit_exceeded(&watch->call, limit.name, limit.maximum) < 0 ? -ENOMEM
		                                                                        : 1;
	watch->n_counters = count;
	return 0;
}

/* Makes new marks, and with answering also sends the differences. 1 if an error ended the call. */
static int step(struct watch *watch, bool answering)
{
	_cleanup_(selection_deinit) struct selection selection = {};
	_cleanup_(answer_deinit) struct answer answer = { .call = &watch->call };
	_cleanup_(marks_deinit) struct marks marks = {};
	_cleanup_(totals_deinit) struct totals spare = {};
	int r = query_run(&watch->query, &watch->call, watch->counting, &selection);
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (r == 0)
		r = reserve(watch, &selection);
	if (r != 0)
		return r;
	answer.time_ns = clock_now_ns(CLOCK_REALTIME);
	answer.elapsed_ns = now_ns - watch->marked_ns;
	marks.items = calloc(selection.count + 1, sizeof(*marks.items));
	if (!marks.items)
		return -ENOMEM;

	for (size_t i = 0; r == 0 && i < selection.count; i++) {
		struct series *series = selection.series[i];
		struct mark *before = marks_find(&watch->marks, series->serial);
		struct mark *mark = &marks.items[marks.count++];

		*mark = (struct mark){ .serial = series->serial, .gone = series_is_gone(series) };
		if (mark->gone && (!answering || (before && before->gone)))
			continue;
		r = series_totals(series, &watch->counting->cpus, watch->query.per_cpu, &spare);
		if (r == 0 && answering)
			r = report(watch, &answer, series, &spare, before);

		/* The old mark's memory serves the next series. */
		mark->totals = spare;
		spare = before ? before->totals : (struct totals){};
		if (before)
			before->totals = (struct totals){};
	}
	if (r != 0)
		return r;

	qsort(marks.items, marks.count, sizeof(*marks.items), compare_marks);
	marks_deinit(&watch->marks);
	watch->marks = marks;
	watch->marked_ns = now_ns;
	marks = (struct marks){};
	return answering ? answer_finish(&answer) : 0;
}

static int begin(struct watch *watch)
{
	const int r = step(watch, false);

	return r == 0 && loop_schedule(watch->timer, watch->interval_ns) < 0 ? -ENOMEM : r;
}

static void on_ready(void *userdata)
{
	struct watch *watch = userdata;
	struct connection *connection = watch->call.connection;
	_cleanup_(stopwatch_stop) struct stopwatch stopwatch = stopwatch_start(connection->account);

	if (!call_review_stream(connection))
		return;

	const int r = watch->marked_ns == 0 ? begin(watch) : step(watch, true);

	if (r < 0)
		connection_close(connection);
	else if (r > 0)
		connection_end_stream(connection);
}

static void on_interval(evutil_socket_t fd, short what, void *userdata)
{
	struct watch *watch = userdata;
	struct account *account = watch->call.connection->account;

	if (watch->refresh_request.queue || connection_queued(watch->call.connection) > 0)
		return;
	if (account_check(account, QUOTA_TIME).name || account_spend(account, QUOTA_READS).name)
		return;
	if (!query_await(&watch->query, watch->counting, &watch->refresh_request))
		on_ready(watch);
}

int watch_start(const struct call *call, struct daemon *daemon, uint64_t interval_ns)
{
	_cleanup_(watch_freep) struct watch *watch = malloc(sizeof(*watch));

	if (!watch)
		return -ENOMEM;
	*watch = (struct watch){
		.call = { .connection = call->connection, .more = true },
		.counting = daemon->counting,
		.timer = event_new(daemon->base, -1, EV_PERSIST, on_interval, watch),
		.interval_ns = interval_ns,
		.refresh_request = { .done = on_ready, .userdata = watch },
	};

	int r = watch->timer ? query_init(&watch->query, call) : -ENOMEM;

	if (r == 0 && !query_await(&watch->query, watch->counting, &watch->refresh_request))
		r = begin(watch);
	if (r != 0)
		return r;
	connection_begin_stream(call->connection, TAKE(watch), watch_free);
	return 0;
}
