#include "daemon/api/answer.h"
#include "daemon/api/deferred-call.h"
#include "daemon/api/interfaces.h"
#include "daemon/api/watch.h"

enum {
	INTERVAL_MS_MIN = 10,
	TENANT_INTERVAL_MS_MIN = 100,
	INTERVAL_MS_DEFAULT = 1000,
	INTERVAL_MS_MAX = 3600 * 1000
};

/* recent may be NULL. */
static int send_totals(const struct call *call, struct daemon *daemon, const struct query *query,
                       struct recent_answer *recent)
{
	_cleanup_(selection_deinit) struct selection selection = {};
	_cleanup_(totals_deinit) struct totals totals = {};
	_cleanup_(answer_deinit) struct answer answer = { .call = call, .recent = recent };
	struct series_reading reading;
	int r = query_run(query, call, daemon->counting, &selection);

	answer.time_ns = clock_now_ns(CLOCK_REALTIME);

	for (size_t i = 0; r == 0 && i < selection.count; i++) {
		struct series *series = selection.series[i];

		r = series_totals(series, &daemon->counting->cpus, query->per_cpu, &totals);
		for (size_t row = query_first_row(query, &totals); r == 0 && row < totals.n_rows;
		     row++) {
			series_reading_of_totals(&reading, series, &totals, row);
			r = answer_add(&answer, series, &reading);
		}
	}
	return r != 0 ? r : answer_finish(&answer);
}

/* The ports were read before now, so this answer is no use to those who have asked since. */
static int read_after_wait(const struct call *call, void *userdata)
{
	_cleanup_(query_deinit) struct query query = {};
	const int r = query_init(&query, call);

	return r != 0 ? r : send_totals(call, userdata, &query, NULL);
}

static int read_counters(const struct call *call, void *userdata)
{
	struct daemon *daemon = userdata;
	_cleanup_(query_deinit) struct query query = {};

	/* No two tenants need see the same, so theirs are neither given nor kept. */
	const bool may_share = !access_is_tenant(&call->connection->access);

	if (may_share && recent_answer_fits(&daemon->recent, call))
		return recent_answer_send(&daemon->recent, call);

	int r = call_spend(call, QUOTA_READS);

	if (r == 0)
		r = query_init(&query, call);
	if (r == 0)
		r = deferred_call_start(call, daemon, &query, read_after_wait);
	if (r != 0)
		return r;

	/* A one-way call has not waited for the ports. */
	const bool shared = may_share && !call->oneway &&
	                    server_has_others_waiting(daemon->server, call->connection) &&
	                    recent_answer_begin(&daemon->recent, call) == 0;

	return send_totals(call, daemon, &query, shared ? &daemon->recent : NULL);
}

static int watch_counters(const struct call *call, void *userdata)
{
	const int64_t interval_ms = call_int(call, "intervalMs", INTERVAL_MS_DEFAULT);

	if (interval_ms < INTERVAL_MS_MIN || interval_ms > INTERVAL_MS_MAX)
		return call_invalid_parameter(call, "intervalMs");
	if (interval_ms < TENANT_INTERVAL_MS_MIN && access_is_tenant(&call->connection->access))
		return call_limit_exceeded(call, "intervalsPerSecond",
		                           1000 / TENANT_INTERVAL_MS_MIN);

	const int r = call_spend(call, QUOTA_READS);

	return r != 0 ? r : watch_start(call, userdata, (uint64_t)interval_ms * NS_PER_MS);
}

static const struct parameter read_parameters[] = {
	{ "cgroup", PARAMETER_STRING, false },
	{ "profile", PARAMETER_STRING, false },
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

static const struct method methods[] = {
	{ "Read", read_counters, ACCESS_TENANT, read_parameters, false },
	{ "Watch", watch_counters, ACCESS_TENANT, watch_parameters, true },
	{},
};

const struct interface counters_interface = { "io.pmud.counters", io_pmud_counters_varlink,
	                                      methods };
