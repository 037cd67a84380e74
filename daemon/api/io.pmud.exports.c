#include "daemon/api/interfaces.h"
#include "daemon/api/sample-query.h"
#include "daemon/base/workers.h"
#include "daemon/daemon.h"
#include "lib/base/error.h"
#include "lib/base/escape.h"
#include "lib/base/json-writer.h"
#include "lib/export/base64.h"
#include "lib/export/export.h"
#include "lib/symbol/build-id.h"

/* In the worker, where a reply waits until the client has room for it. */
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
	                                      : WORKERS_ERROR_FAILED,
	                  "reason", error.message);
}

static int work(const struct call *call, void *userdata)
{
	const struct daemon *daemon = userdata;
	const struct export_format *format = export_format_find(call_string(call, "format"));
	const char *file_name = call_string(call, "fileName");
	_cleanup_(sample_query_deinit) struct sample_query query = {};
	_cleanup_free_ char *unescaped = file_name ? strdup(file_name) : NULL;
	const int r =
		sample_query_init(&query, call, daemon->sampling, sample_kind_mask(format->kind));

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

static int export_samples(const struct call *call, void *userdata)
{
	const struct daemon *daemon = userdata;
	const struct export_format *format = export_format_find(call_string(call, "format"));
	const char *build_id = call_string(call, "buildId");
	struct build_id parsed = {};

	if (!format)
		return call_invalid_parameter(call, "format");
	if (build_id ? build_id_parse(build_id, &parsed) < 0 : format->needs_binary)
		return call_invalid_parameter(call, "buildId");
	if (format->needs_binary && parsed.size == 0 && !call_string(call, "fileName"))
		return call_invalid_parameter(call, "fileName");
	return workers_run(daemon->workers, call, work);
}

static const struct parameter export_parameters[] = {
	{ "format", PARAMETER_STRING, true },
	SAMPLE_QUERY_PARAMETERS,
	{ "buildId", PARAMETER_STRING, false },
	{ "fileName", PARAMETER_STRING, false },
	{},
};

static const struct method methods[] = {
	{ "Export", export_samples, ACCESS_TENANT, export_parameters, true },
	{},
};

const struct interface exports_interface = { "io.pmud.exports", io_pmud_exports_varlink, methods };
