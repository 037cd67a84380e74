/* io.pmud.counters: the totals of the counters, and streams of their differences. */
#include "daemon/api/compact-read.h"
#include "daemon/api/deferred-call.h"
#include "daemon/api/interfaces.h"
#include "daemon/api/readings-reply.h"
#include "daemon/api/watch-call.h"

enum {
	INTERVAL_MS_MIN = 10,
	TENANT_INTERVAL_MS_MIN = 100,
	INTERVAL_MS_DEFAULT = 1000,
	INTERVAL_MS_MAX = 3600 * 1000
};

static void reply_free(void *reply)
{
	readings_reply_deinit(reply);
	free(reply);
}

DEFINE_CLEANUP(struct readings_reply *, reply_free)

static void on_resume(void *stream)
{
	struct readings_reply *reply = stream;
	const int r = readings_reply_resume(reply);

	if (r != 0 || !readings_reply_is_pending(reply))
		connection_end_stream(reply->call.connection, r);
}

/* If shared is not NULL, the replies are stored in it for other callers. */
static int send_totals(const struct call *call, const struct read_query *query,
                       struct shared_read *shared)
{
	_cleanup_(selection_deinit) struct selection selection = {};
	_cleanup_(reply_freep) struct readings_reply *reply = malloc(sizeof(*reply));

	if (!reply)
		return -ENOMEM;
	*reply = (struct readings_reply){ .call = *call,
		                          .per_cpu = query->per_cpu,
		                          .shared = shared,
		                          .json.with_waits = call_bool(call, "waits") };

	int r = read_query_run(query, call, &selection);

	if (r == 0 && reply->json.with_waits)
		counting_refresh_waits(query->counting);
	reply->time_ns = clock_now_ns(CLOCK_REALTIME);
	if (r == 0)
		r = readings_reply_add_totals(reply, &selection, &query->counting->cpus);
	if (r == 0)
		r = readings_reply_finish(reply);
	if (r != 0 || !readings_reply_is_pending(reply))
		return r;

	reply->shared = NULL;
	connection_begin_stream(call->connection, TAKE(reply), reply_free);
	call->connection->stream_resume = on_resume;
	return 0;
}

/* The devices were read some time ago, so this answer is not shared with later calls. */
static int read_after_wait(const struct call *call, void *counting)
{
	_cleanup_(read_query_deinit) struct read_query query = {};
	const int r = read_query_init(&query, call, counting);

	return r != 0 ? r : send_totals(call, &query, NULL);
}

static int read_counters(const struct call *call, void *userdata)
{
	struct counters_context *context = userdata;
	_cleanup_(read_query_deinit) struct read_query query = {};

	/* What a tenant may see is particular to it, so its answers are never shared. */
	const bool may_share = !peer_is_tenant(&call->connection->peer);

	if (may_share && shared_read_matches(&context->shared, call))
		return shared_read_send(&context->shared, call);

	int r = call_spend(call, QUOTA_CALLS);

	if (r == 0)
		r = read_query_init(&query, call, context->counting);
	if (r == 0)
		r = deferred_call_start(call, &query, read_after_wait, context->counting);
	if (r != 0)
		return r;

	/* A one-way call has not waited for the devices. */
	const bool shared = may_share && !call->oneway &&
	                    server_has_others_waiting(context->server, call->connection) &&
	                    shared_read_begin(&context->shared, call) == 0;

	return send_totals(call, &query, shared ? &context->shared : NULL);
}

static int read_compact_now(const struct call *call, void *userdata)
{
	const struct counters_context *context = userdata;
	_cleanup_(read_query_deinit) struct read_query query = {};
	const int r = read_query_init(&query, call, context->counting);

	return r != 0 ? r : compact_read_send(call, &query, context->run_id);
}

static int read_compact(const struct call *call, void *userdata)
{
	const struct counters_context *context = userdata;
	struct read_query all = { .counting = context->counting,
		                  .access = call->connection->access };
	const int r = deferred_call_start(call, &all, read_compact_now, userdata);

	return r != 0 ? r : read_compact_now(call, userdata);
}

static int watch_counters(const struct call *call, void *userdata)
{
	const struct counters_context *context = userdata;
	const int64_t interval_ms = call_int(call, "intervalMs", INTERVAL_MS_DEFAULT);

	if (interval_ms < INTERVAL_MS_MIN || interval_ms > INTERVAL_MS_MAX)
		return call_invalid_parameter(call, "intervalMs");
	if (interval_ms < TENANT_INTERVAL_MS_MIN && peer_is_tenant(&call->connection->peer))
		return call_limit_exceeded(call, "intervalsPerSecond",
		                           1000 / TENANT_INTERVAL_MS_MIN);

	const int r = call_spend(call, QUOTA_CALLS);

	if (r != 0)
		return r;
	return watch_call_start(call, context->base, context->counting,
	                        (uint64_t)interval_ms * NS_PER_MS);
}

static const struct parameter read_parameters[] = {
	{ "cgroup", PARAMETER_STRING, false },
	{ "profile", PARAMETER_STRING, false },
	{ "perCpu", PARAMETER_BOOL, false },
	{ "waits", PARAMETER_BOOL, false },
	{},
};

static const struct parameter compact_parameters[] = {
	{ "layout", PARAMETER_INT, false },
	{ "perCpu", PARAMETER_BOOL, false },
	{},
};

static const struct parameter watch_parameters[] = {
	{ "cgroup", PARAMETER_STRING, false },
	{ "profile", PARAMETER_STRING, false },
	{ "perCpu", PARAMETER_BOOL, false },
	{ "intervalMs", PARAMETER_INT, false },
	{},
};

const struct method counters_methods[] = {
	{ "Read", read_counters, ACCESS_TENANT, read_parameters, false },
	{ "ReadCompact", read_compact, ACCESS_READ, compact_parameters, false },
	{ "Watch", watch_counters, ACCESS_TENANT, watch_parameters, true },
	{},
};
