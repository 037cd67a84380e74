/* io.pmud.reports: a report for each kind of sample, the samplers' status, and running totals. */
#include "daemon/api/access.h"
#include "daemon/api/interfaces.h"
#include "daemon/api/sample-totals-reply.h"
#include "daemon/api/sample-worker.h"
#include "daemon/sample/status.h"

static void before_fork(void *samples)
{
	sampling_catch_up(((struct sample_recorder *)samples)->sampling);
}

static bool has_caught_up(void *userdata, uint64_t time_ns)
{
	const struct sample_recorder *samples = userdata;

	return sampling_has_caught_up(samples->sampling, time_ns) &&
	       sample_recorder_has_caught_up(samples, time_ns);
}

size_t reports_list_descriptors(void *samples, int *fds)
{
	const struct sampling *sampling = ((struct sample_recorder *)samples)->sampling;

	if (fds)
		fds[0] = sampling->host.hierarchy->fd;
	return 1 + sampling_list_worker_descriptors(sampling, fds ? fds + 1 : NULL);
}

int reports_run_in_worker(const struct reports_context *context, const struct call *call,
                          call_handler handler)
{
	const struct worker_hooks hooks = { before_fork, reports_list_descriptors, context->samples,
		                            has_caught_up };

	if (!access_includes_samples(call->connection->access))
		return call_deny(call);
	if (call_int(call, "sinceMs", 1) <= 0 ||
	    (call_has(call, "sinceMs") && call_has(call, "fromNs")))
		return call_invalid_parameter(call, "sinceMs");
	if (call_int(call, "fromNs", 0) < 0)
		return call_invalid_parameter(call, "fromNs");
	if (call_int(call, "toNs", INT64_MAX) <= call_int(call, "fromNs", 0))
		return call_invalid_parameter(call, "toNs");
	return worker_calls_submit(context->workers, call, &hooks, handler);
}

static int make_report(const struct call *call, void *context)
{
	return reports_run_in_worker(context, call, sample_worker_report);
}

static int get_samplers(const struct call *call, void *userdata)
{
	const struct reports_context *context = userdata;
	_cleanup_(buffer_deinit) struct buffer out = {};

	sampling_write_status(&out, NULL, context->samples->sampling);
	return call_reply(call, &out, false);
}

static int get_totals(const struct call *call, void *userdata)
{
	const struct reports_context *context = userdata;

	return sample_totals_reply(call, context->samples->sampling, context->names);
}

static int get_totals_compact(const struct call *call, void *userdata)
{
	const struct reports_context *context = userdata;

	return sample_totals_reply_compact(call, context->samples->sampling, context->names,
	                                   context->run_id);
}

static const struct parameter compact_parameters[] = { { "layout", PARAMETER_INT, false }, {} };

static const struct parameter report_parameters[] = {
	{ "cgroup", PARAMETER_STRING, true }, { "sinceMs", PARAMETER_INT, false },
	{ "fromNs", PARAMETER_INT, false },   { "toNs", PARAMETER_INT, false },
	{ "event", PARAMETER_STRING, false }, { "limit", PARAMETER_INT, false },
	{ "by", PARAMETER_STRING, false },    {},
};

static const struct parameter stacks_parameters[] = {
	{ "cgroup", PARAMETER_STRING, true },      { "sinceMs", PARAMETER_INT, false },
	{ "fromNs", PARAMETER_INT, false },        { "toNs", PARAMETER_INT, false },
	{ "event", PARAMETER_STRING, false },      { "limit", PARAMETER_INT, false },
	{ "by", PARAMETER_STRING, false },         { "tree", PARAMETER_BOOL, false },
	{ "instructions", PARAMETER_BOOL, false }, {},
};

/* The method for a kind of sample has the name of that kind's profile section, such as Memory. */
#define REPORT_METHOD(kind, name, section)                                                      \
	{ #section, make_report, ACCESS_TENANT,                                                 \
	  SAMPLE_##kind == SAMPLE_STACKS || SAMPLE_##kind == SAMPLE_OFFCPU ? stacks_parameters  \
		                                                           : report_parameters, \
	  false },

const struct method reports_methods[] = {
	{ "GetSamplers", get_samplers, ACCESS_READ, NULL, false },
	{ "GetTotals", get_totals, ACCESS_READ, NULL, false },
	{ "GetTotalsCompact", get_totals_compact, ACCESS_READ, compact_parameters, false },
	FOR_EACH_SAMPLE_KIND(REPORT_METHOD){},
};
