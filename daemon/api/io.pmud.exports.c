/* io.pmud.exports: checks the parameters of an export, and leaves the rest to a worker. */
#include "daemon/api/access.h"
#include "daemon/api/interfaces.h"
#include "daemon/api/sample-worker.h"
#include "daemon/api/sampled-cgroups-reply.h"
#include "lib/base/realtime-offset.h"
#include "lib/export/export.h"
#include "lib/symbol/build-id.h"

/* Each end adds rows to the history, so a tenant's is not noted. */
static int note_pull_end(const struct call *call, struct sample_recorder *samples)
{
	const uint64_t time_ns = (uint64_t)call_int(call, "toNs", 0) - realtime_offset_ns();

	if (!call_bool(call, "consecutive") || peer_is_tenant(call->connection->access->peer) ||
	    time_ns > clock_now_ns(CLOCK_MONOTONIC))
		return 0;
	return pull_ends_add(&samples->pull_ends, call_string(call, "cgroup"), time_ns,
	                     samples->summed_ns);
}

static int export_samples(const struct call *call, void *userdata)
{
	const struct reports_context *context = userdata;
	const struct export_format *format = export_format_find(call_string(call, "format"));
	const char *build_id = call_string(call, "buildId");
	struct build_id parsed = {};

	if (!format)
		return call_invalid_parameter(call, "format");
	if (build_id ? build_id_parse(build_id, &parsed) < 0 : format->needs_binary)
		return call_invalid_parameter(call, "buildId");
	if (format->needs_binary && parsed.size == 0 && !call_string(call, "fileName"))
		return call_invalid_parameter(call, "fileName");
	if (note_pull_end(call, context->samples) < 0)
		return -ENOMEM;
	return reports_run_in_worker(context, call, sample_worker_export);
}

static int list_cgroups(const struct call *call, void *userdata)
{
	const struct reports_context *context = userdata;

	return sampled_cgroups_reply(call, context->samples->sampling);
}

static const struct parameter export_parameters[] = {
	{ "format", PARAMETER_STRING, true },
	{ "cgroup", PARAMETER_STRING, true },
	{ "sinceMs", PARAMETER_INT, false },
	{ "fromNs", PARAMETER_INT, false },
	{ "toNs", PARAMETER_INT, false },
	{ "event", PARAMETER_STRING, false },
	{ "buildId", PARAMETER_STRING, false },
	{ "fileName", PARAMETER_STRING, false },
	{ "bounded", PARAMETER_BOOL, false },
	{ "consecutive", PARAMETER_BOOL, false },
	{},
};

const struct method exports_methods[] = {
	{ "Export", export_samples, ACCESS_TENANT, export_parameters, true },
	{ "ListCGroups", list_cgroups, ACCESS_READ, NULL, false },
	{},
};
