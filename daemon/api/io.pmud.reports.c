#include "daemon/api/interfaces.h"
#include "daemon/api/sample-query.h"
#include "daemon/api/sample-totals-answer.h"
#include "daemon/daemon.h"
#include "daemon/sample/status.h"
#include "lib/base/json-writer.h"
#include "lib/report/report.h"

static int report(const struct call *call, struct daemon *daemon, enum sample_kind kind)
{
	_cleanup_(sample_query_deinit) struct sample_query query = {};
	_cleanup_(buffer_deinit) struct buffer out = {};
	const int64_t limit = call_int(call, "limit", 0);
	const struct report_options options = { .kind = kind, .rows = (size_t)limit };
	struct pmud_error error;

	if (call_has(call, "limit") && (limit < 1 || limit > REPORT_ROWS_MAX))
		return call_invalid_parameter(call, "limit");

	const int r = sample_query_init(&query, call, daemon->sampling, 1U << kind);

	if (r != 0)
		return r;
	json_begin_object(&out, NULL);
	if (report_write(&query.replay.source, &options, &out, &error) < 0)
		return call_error(call, WORKERS_ERROR_FAILED, "reason", error.message);
	store_query_write_json(&query.store_query, &out);
	json_end_object(&out);
	return call_reply(call, &out, false);
}

static int report_memory(const struct call *call, void *daemon)
{
	return report(call, daemon, SAMPLE_MEMORY);
}

static int report_branches(const struct call *call, void *daemon)
{
	return report(call, daemon, SAMPLE_BRANCHES);
}

static int report_stacks(const struct call *call, void *daemon)
{
	return report(call, daemon, SAMPLE_STACKS);
}

static int memory(const struct call *call, void *daemon)
{
	return workers_run(((struct daemon *)daemon)->workers, call, report_memory);
}

static int branches(const struct call *call, void *daemon)
{
	return workers_run(((struct daemon *)daemon)->workers, call, report_branches);
}

static int stacks(const struct call *call, void *daemon)
{
	return workers_run(((struct daemon *)daemon)->workers, call, report_stacks);
}

static int get_samplers(const struct call *call, void *daemon)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	sampling_write_status(&out, NULL, ((struct daemon *)daemon)->sampling);
	return call_reply(call, &out, false);
}

static int get_totals(const struct call *call, void *daemon)
{
	return sample_totals_answer(call, ((struct daemon *)daemon)->sampling);
}

static const struct parameter report_parameters[] = {
	SAMPLE_QUERY_PARAMETERS,
	{ "limit", PARAMETER_INT, false },
	{},
};

static const struct method methods[] = {
	{ "Memory", memory, ACCESS_TENANT, report_parameters, false },
	{ "Branches", branches, ACCESS_TENANT, report_parameters, false },
	{ "Stacks", stacks, ACCESS_TENANT, report_parameters, false },
	{ "GetSamplers", get_samplers, ACCESS_READ, NULL, false },
	{ "GetTotals", get_totals, ACCESS_READ, NULL, false },
	{},
};

const struct interface reports_interface = { "io.pmud.reports", io_pmud_reports_varlink, methods };
