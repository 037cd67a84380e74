/* io.pmud.history: checks the parameters, and leaves the rest to a worker. */
#include "daemon/api/access.h"
#include "daemon/api/history-worker.h"
#include "daemon/api/interfaces.h"
#include "lib/base/array.h"

static void before_fork(void *userdata)
{
	const struct history_context *context = userdata;

	sampling_catch_up(context->samples->sampling);
	recorder_preview(context->recorder);
}

static void do_nothing(void *userdata)
{
}

static bool has_caught_up(void *userdata, uint64_t time_ns)
{
	const struct history_context *context = userdata;

	return recorder_prepare_preview(context->recorder, time_ns);
}

/* Tenants can have every device and file read once a second at most. */
static bool has_nearly_caught_up(void *userdata, uint64_t time_ns)
{
	return has_caught_up(userdata, time_ns - NS_PER_S);
}

static size_t list_descriptors(void *userdata, int *fds)
{
	const struct history_context *context = userdata;

	return reports_list_descriptors(context->samples, fds);
}

static int submit(const struct call *call, struct history_context *context, call_handler handler)
{
	static const char *const positive[] = { "toNs", "stepNs", "maxIntervals" };
	struct worker_hooks hooks = { .before_fork = do_nothing,
		                      .list_descriptors = list_descriptors,
		                      .userdata = context };
	const struct access *access = call->connection->access;
	const char *profile = call_string(call, "profile");

	if (peer_is_tenant(access->peer) && access->n_grants == 0)
		return call_deny(call);
	if (call_int(call, "fromNs", 0) < 0)
		return call_invalid_parameter(call, "fromNs");
	for (size_t i = 0; i < ARRAY_SIZE(positive); i++)
		if (call_int(call, positive[i], 1) <= 0)
			return call_invalid_parameter(call, positive[i]);
	if (call_int(call, "toNs", INT64_MAX) <= call_int(call, "fromNs", 0))
		return call_invalid_parameter(call, "toNs");

	/* Others may ask for a profile that has since been removed. */
	if (profile && peer_is_tenant(access->peer) && !access_knows(access, profile))
		return call_error(call, "io.pmud.counters.NoSuchProfile", "profile", profile);

	if (recorder_needs_preview(context->recorder,
	                           (uint64_t)call_int(call, "toNs", INT64_MAX))) {
		hooks.before_fork = before_fork;
		hooks.has_caught_up =
			peer_is_tenant(access->peer) ? has_nearly_caught_up : has_caught_up;
	}
	return worker_calls_submit(context->workers, call, &hooks, handler);
}

static int query(const struct call *call, void *context)
{
	return submit(call, context, history_worker_query);
}

static int export_history(const struct call *call, void *context)
{
	return submit(call, context, history_worker_export);
}

static const struct parameter query_parameters[] = {
	{ "cgroup", PARAMETER_STRING, false },
	{ "profile", PARAMETER_STRING, false },
	{ "fromNs", PARAMETER_INT, false },
	{ "toNs", PARAMETER_INT, false },
	{ "stepNs", PARAMETER_INT, false },
	{ "maxIntervals", PARAMETER_INT, false },
	{ "whole", PARAMETER_BOOL, false },
	{ "waits", PARAMETER_BOOL, false },
	{},
};

static const struct parameter export_parameters[] = {
	{ "cgroup", PARAMETER_STRING, true },
	{ "fromNs", PARAMETER_INT, false },
	{ "toNs", PARAMETER_INT, false },
	{},
};

const struct method history_methods[] = {
	{ "Export", export_history, ACCESS_TENANT, export_parameters, true },
	{ "Query", query, ACCESS_TENANT, query_parameters, false },
	{},
};
