/* In a worker: makes one report from the samples, and sends it as one reply. */
#include "daemon/api/query-worker.h"
#include "daemon/api/worker-handlers.h"
#include "lib/base/json-writer.h"
#include "lib/report/report.h"

/* The methods are made from the list of kinds, so one of them matches. */
static enum sample_kind kind_of_method(const char *method)
{
	enum sample_kind kind = 0;

	while (!text_equal(sample_kinds[kind].section, method))
		kind++;
	return kind;
}

int report_worker_run(const struct call *call, void *sampling)
{
	const enum sample_kind kind = kind_of_method(call->method);
	_cleanup_(query_worker_deinit) struct query_worker query = {};
	_cleanup_(buffer_deinit) struct buffer out = {};
	const int64_t limit = call_int(call, "limit", 0);
	const struct report_options options = { .kind = kind, .rows = (size_t)limit };
	struct pmud_error error;

	if (call_has(call, "limit") && (limit < 1 || limit > REPORT_ROWS_MAX))
		return call_invalid_parameter(call, "limit");

	const int r = query_worker_init(&query, call, sampling, sample_kind_mask(kind));

	if (r != 0)
		return r;
	json_begin_object(&out, NULL);
	if (report_write(&query.replay.source, &options, &out, &error) < 0)
		return call_error(call, WORKER_CALLS_ERROR_FAILED, "reason", error.message);
	store_query_write_json(&query.store_query, &out);
	json_end_object(&out);
	return call_reply(call, &out, false);
}
