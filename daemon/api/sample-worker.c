#include "daemon/api/sample-worker.h"

#include "daemon/api/sample-query-worker.h"
#include "daemon/api/worker-calls.h"
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/base/json-writer.h"
#include "lib/export/base64.h"
#include "lib/export/export.h"
#include "lib/report/report.h"
#include "lib/symbol/build-id.h"

/* An output that sends the export as replies. Each waits until the client has room for it. */
struct client_output {
	struct export_output output;
	const struct call *call;
	struct buffer reply;
};

/* The methods are made from the list of kinds, so one of them matches. */
static enum sample_kind kind_of_method(const char *method)
{
	enum sample_kind kind = 0;

	while (!text_equal(sample_kinds[kind].section, method))
		kind++;
	return kind;
}

int sample_worker_report(const struct call *call, void *samples)
{
	const enum sample_kind kind = kind_of_method(call->method);
	_cleanup_(sample_query_deinit) struct sample_query query = {};
	_cleanup_(buffer_deinit) struct buffer out = {};
	const int64_t limit = call_int(call, "limit", 0);
	const struct report_options options = {
		.kind = kind,
		.rows = (size_t)limit,
		.with_trees = call_bool(call, "tree"),
		.with_instructions = call_bool(call, "instructions"),
		.by = owner_kind_from_name(call_string(call, "by")),
	};
	struct pmud_error error;

	if (call_has(call, "limit") && (limit < 1 || limit > REPORT_ROWS_MAX))
		return call_invalid_parameter(call, "limit");
	if (call_has(call, "by") && options.by == OWNER_NONE)
		return call_invalid_parameter(call, "by");

	const int r = sample_query_init(&query, call, samples, sample_kind_mask(kind), false);

	if (r != 0)
		return r;
	json_begin_object(&out, NULL);
	if (report_write(query.source, &options, &out, &error) < 0)
		return call_error(call, WORKER_CALLS_ERROR_FAILED, "reason", error.message);
	sample_query_write_json(&query, &out);
	json_end_object(&out);
	return call_reply(call, &out, false);
}

static void client_output_deinit(struct client_output *client)
{
	buffer_deinit(&client->reply);
	export_output_deinit(&client->output);
}

static struct buffer *begin_reply(struct client_output *client)
{
	buffer_clear(&client->reply);
	json_begin_object(&client->reply, NULL);
	return &client->reply;
}

static int send_reply(struct client_output *client, bool continues, struct pmud_error *error)
{
	json_end_object(&client->reply);

	const int sent = call_reply(client->call, &client->reply, continues);
	const int r = sent > 0 ? -EMSGSIZE : sent;

	return r < 0 ? error_set(error, r, "pmud cannot send the export: %s", strerror(-r)) : 0;
}

static int send_data(struct export_output *output, const void *bytes, size_t size,
                     struct pmud_error *error)
{
	struct client_output *client = (struct client_output *)output;
	struct buffer *reply = begin_reply(client);

	json_write_raw(reply, "data", "\"");
	base64_encode(reply, bytes, size);
	buffer_putc(reply, '"');
	return send_reply(client, true, error);
}

static int send_progress(struct export_output *output, const struct export_progress *progress,
                         struct pmud_error *error)
{
	struct client_output *client = (struct client_output *)output;
	struct buffer *reply = begin_reply(client);

	json_begin_object(reply, "progress");
	json_write_count(reply, "pass", progress->pass);
	json_write_count(reply, "samples", progress->samples);
	if (progress->total > 0)
		json_write_count(reply, "total", progress->total);
	json_end_object(reply);
	return send_reply(client, true, error);
}

static int send_export(const struct call *call, const struct export_format *format,
                       struct record_source *source, const struct export_options *options)
{
	_cleanup_(client_output_deinit) struct client_output client = {
		.output = { .write = send_data, .report_progress = send_progress },
		.call = call,
	};
	_cleanup_(export_summary_deinit) struct export_summary summary = {};
	struct pmud_error error;
	const int outcome = export_write(format, source, options, &client.output, &summary, &error);

	json_begin_object(begin_reply(&client), "summary");
	export_summary_write(&summary, &client.reply);
	json_end_object(&client.reply);

	const int r = send_reply(&client, outcome < 0, NULL);

	if (r < 0 || outcome == 0)
		return r;
	return call_error(call,
	                  outcome == -ENODATA ? "io.pmud.exports.NothingToExport"
	                                      : WORKER_CALLS_ERROR_FAILED,
	                  "reason", error.message);
}

int sample_worker_export(const struct call *call, void *samples)
{
	const struct export_format *format = export_format_find(call_string(call, "format"));
	const char *file_name = call_string(call, "fileName");
	_cleanup_(sample_query_deinit) struct sample_query query = {};
	_cleanup_free_ char *unescaped = file_name ? strdup(file_name) : NULL;
	const int r = sample_query_init(&query, call, samples, sample_kind_mask(format->kind),
	                                format == &perf_format);

	if (r != 0)
		return r;
	if (file_name && !unescaped)
		return -ENOMEM;

	struct export_options options = { .binary.file_name = unescaped,
		                          .is_bounded = call_bool(call, "bounded") };

	sample_query_set_times(&query, &options);
	if (unescaped)
		escape_undo(unescaped);
	if (format->needs_binary)
		build_id_parse(call_string(call, "buildId"), &options.binary.build_id);
	return send_export(call, format, query.source, &options);
}
