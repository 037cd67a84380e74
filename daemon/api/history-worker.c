#include "daemon/api/history-worker.h"

#include "daemon/api/history-access.h"
#include "daemon/api/interfaces.h"
#include "daemon/api/sample-query-worker.h"
#include "lib/base/json-writer.h"
#include "lib/export/base64.h"
#include "lib/export/export-output.h"
#include "lib/history/counter-query.h"
#include "lib/history/history-export.h"

#include <sys/param.h>

/* The CPU time that a caller other than root may spend on finding its cgroups. */
#define MATCH_MS_MAX 5000

struct history_call {
	const struct call *call;
	const struct recorder *recorder;
	struct history_db *db;
	struct tenant_history access;
	struct history_scope scope;
};

static void history_call_deinit(struct history_call *history)
{
	if (history->db)
		recorder_report_damage(history->recorder, history->db);
	history_db_free(TAKE(history->db));
}

/* It may answer the call with an error. */
static int history_call_init(struct history_call *history, const struct call *call,
                             const struct history_context *context)
{
	const struct access *access = call->connection->access;
	struct pmud_error error;
	const int r = recorder_open_history(context->recorder, &history->db, &error);

	history->call = call;
	history->recorder = context->recorder;
	if (r < 0)
		return call_error(call,
		                  r == -ENODATA ? "io.pmud.history.NotRecorded"
		                                : WORKER_CALLS_ERROR_FAILED,
		                  "reason", error.message);

	history->scope = (struct history_scope){
		.cgroup = call_string(call, "cgroup"),
		.profile = call_string(call, "profile"),
		.from_ns = (uint64_t)call_int(call, "fromNs", 0),
		.to_ns = (uint64_t)call_int(call, "toNs", 0),
		.tenant = history_access_init(&history->access, access, history->db),
	};
	if (access->peer->level < ACCESS_CONTROL)
		history->scope.deadline_ns =
			clock_now_ns(CLOCK_THREAD_CPUTIME_ID) + MATCH_MS_MAX * NS_PER_MS;
	return 0;
}

static int send_failure(struct history_call *history, int code)
{
	const struct call *call = history->call;
	char reason[sizeof(history->db->error.message) + 32];

	/* The worker is killed as soon as the client has its answer. */
	recorder_report_damage(history->recorder, history->db);
	if (code == -EINVAL)
		return call_invalid_parameter(call, "cgroup");
	if (code == -ETIME)
		return call_limit_exceeded(call, "matchMs", MATCH_MS_MAX);
	if (code == -ENODATA)
		return call_error(call, "io.pmud.exports.NothingToExport", "reason",
		                  history->db->error.message);
	snprintf(reason, sizeof(reason), "cannot read the history: %s", history->db->error.message);
	return call_error(call, WORKER_CALLS_ERROR_FAILED, "reason", reason);
}

static int send_reply(void *userdata, const struct buffer *json, bool continues)
{
	struct history_call *history = userdata;

	recorder_report_damage(history->recorder, history->db);

	/* After a failure there is nobody to answer. */
	return call_reply(history->call, json, continues) != 0;
}

int history_worker_query(const struct call *call, void *userdata)
{
	_cleanup_(history_call_deinit) struct history_call history = {};
	int r = history_call_init(&history, call, userdata);

	if (r != 0)
		return r;

	/* Without 'more' there is one reply, and sending it past the limit gives the error. */
	const struct counter_query query = {
		.scope = history.scope,
		.step_ns = call_bool(call, "whole") ? COUNTER_STEP_WHOLE
		                                    : (uint64_t)call_int(call, "stepNs", 0),
		.intervals_max = (uint64_t)call_int(call, "maxIntervals", 0),
		.with_waits = call_bool(call, "waits"),
		.part_size = call->more ? CALL_PART_SIZE : CALL_REPLY_MAX,
		.reply = send_reply,
		.userdata = &history,
	};

	r = counter_query_run(history.db, &query);
	return r < 0 ? send_failure(&history, r) : r;
}

static int send_file(const struct call *call, const char *bytes, size_t size)
{
	_cleanup_(buffer_deinit) struct buffer out = {};
	int r = 0;

	for (size_t done = 0; r == 0 && done < size; done += EXPORT_OUTPUT_CHUNK_SIZE) {
		buffer_clear(&out);
		json_begin_object(&out, NULL);
		json_write_raw(&out, "data", "\"");
		base64_encode(&out, bytes + done, MIN(size - done, EXPORT_OUTPUT_CHUNK_SIZE));
		buffer_putc(&out, '"');
		json_end_object(&out);
		r = call_reply(call, &out, true);
	}
	return r;
}

int history_worker_export(const struct call *call, void *userdata)
{
	const struct history_context *context = userdata;
	_cleanup_(call_samples_deinit) struct call_samples samples = {};
	_cleanup_(history_call_deinit) struct history_call history = {};
	_cleanup_(history_db_freep) struct history_db *file = NULL;
	_cleanup_(buffer_deinit) struct buffer summary = {};
	const void *bytes = NULL;
	size_t size = 0;
	int r = history_call_init(&history, call, userdata);

	if (r != 0)
		return r;
	r = call_samples_add_all(&samples, call, context->samples, history.db);
	if (r >= 0)
		r = history_db_new(&file, &history.db->error);
	if (r >= 0)
		r = history_export(history.db, &history.scope, file, &bytes, &size);
	if (r < 0)
		return send_failure(&history, r);

	json_begin_object(&summary, NULL);
	json_begin_object(&summary, "summary");
	json_write_count(&summary, "bytes", size);
	json_begin_array(&summary, "notes");
	history_db_write_notes(history.db, &summary);
	json_end_array(&summary);
	json_end_object(&summary);
	json_end_object(&summary);

	/* The client may be slow, and need not hold the store open. */
	history_call_deinit(&history);
	r = send_file(call, bytes, size);
	return r != 0 ? r : call_reply(call, &summary, false);
}
