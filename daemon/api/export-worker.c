/* In a worker: makes one export from the samples, and sends it in base64, in many replies. */
#include "daemon/api/query-worker.h"
#include "daemon/api/worker-handlers.h"
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/base/json-writer.h"
#include "lib/export/base64.h"
#include "lib/export/export.h"
#include "lib/symbol/build-id.h"

/* An output that sends the export as replies. Each waits until the client has room for it. */
struct client_output {
	struct export_output output;
	const struct call *call;
	struct buffer reply;
};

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

	const int r = call_reply(client->call, &client->reply, continues);

	if (r != 0)
		return error_set(error, r < 0 ? r : -EMSGSIZE, "pmud cannot send the export: %s",
		                 strerror(r < 0 ? -r : EMSGSIZE));
	return 0;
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

int export_worker_run(const struct call *call, void *sampling)
{
	const struct export_format *format = export_format_find(call_string(call, "format"));
	const char *file_name = call_string(call, "fileName");
	_cleanup_(query_worker_deinit) struct query_worker query = {};
	_cleanup_free_ char *unescaped = file_name ? strdup(file_name) : NULL;
	const int r = query_worker_init(&query, call, sampling, sample_kind_mask(format->kind));

	if (r != 0)
		return r;
	if (file_name && !unescaped)
		return -ENOMEM;

	struct export_options options = {
		.binary.file_name = unescaped,
		.realtime_offset_ns = (int64_t)query.store_query.realtime_offset_ns,
		.has_realtime = true,
		.window = { query.store_query.from_ns, query.store_query.to_ns },
	};

	if (unescaped)
		escape_undo(unescaped);
	if (format->needs_binary)
		build_id_parse(call_string(call, "buildId"), &options.binary.build_id);
	return send_export(call, format, &query.replay.source, &options);
}
