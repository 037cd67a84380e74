#include "cli/export/export-client.h"

#include "cli/common/output.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/client/varlink.h"
#include "lib/export/base64.h"
#include "lib/symbol/build-id.h"

/*
 * The timeout after the first reply. The daemon's worker process, which makes the export, sends
 * nothing while it reads large debug files.
 */
#define WORKER_TIMEOUT_MS UINT64_C(300000)

static void write_parameters(const struct export_job *job, struct buffer *out)
{
	const struct export_options *options = &job->options;

	json_begin_object(out, NULL);
	json_write_string(out, "cgroup", job->cgroup);
	if (job->format == &history_format) {
		time_window_write(&job->invocation->window, out);
	} else {
		json_write_string(out, "format", job->format->name);
		time_window_write_for_samples(&job->invocation->window, out);
	}
	if (options->event)
		json_write_string(out, "event", options->event);
	if (job->format->needs_binary) {
		json_write_string(out, "buildId", build_id_text(&options->binary.build_id).text);
		json_write_path(out, "fileName", options->binary.file_name);
	}
	json_end_object(out);
}

static int receive_data(const char *text, struct export_output *output, struct pmud_error *error)
{
	const int r = base64_decode(&output->pending, text);

	if (r == -EINVAL)
		return error_set(error, -EBADMSG, "pmud sent data that is not base64");
	return r < 0 ? error_oom(error) : export_output_flush(output, error);
}

static int receive_progress(const json_t *json, struct export_output *output,
                            struct pmud_error *error)
{
	const struct export_progress progress = {
		.pass = (uint32_t)member_integer(json, "pass"),
		.samples = (uint64_t)member_integer(json, "samples"),
		.total = (uint64_t)member_integer(json, "total"),
	};

	return output->report_progress(output, &progress, error);
}

static int receive_summary(const json_t *json, struct export_summary *summary,
                           struct pmud_error *error)
{
	const json_t *notes = json_object_get(json, "notes");

	summary->samples = (uint64_t)member_integer(json, "samples");
	summary->lost = (uint64_t)member_integer(json, "lost");
	summary->hides_lost = json_is_null(json_object_get(json, "lost"));
	summary->bytes = (uint64_t)member_integer(json, "bytes");
	summary->unwinding = unwinding_read(json);
	for (size_t i = 0; i < json_array_size(notes); i++) {
		const char *note = json_string_value(json_array_get(notes, i));

		if (note && text_list_add(&summary->notes, "%s", note) < 0)
			return error_oom(error);
	}
	return 0;
}

static int receive_reply(struct varlink *connection, struct export_output *output,
                         struct export_summary *summary, struct pmud_error *error)
{
	_cleanup_json_ json_t *reply = NULL;
	const int r = varlink_receive(connection, &reply, error);

	if (r < 0)
		return r;
	connection->timeout_ms = WORKER_TIMEOUT_MS;
	if (json_is_string(json_object_get(reply, "data")))
		return receive_data(member_string(reply, "data"), output, error);
	if (json_is_object(json_object_get(reply, "progress")))
		return receive_progress(json_object_get(reply, "progress"), output, error);
	if (json_is_object(json_object_get(reply, "summary")))
		return receive_summary(json_object_get(reply, "summary"), summary, error);
	return 0;
}

int export_client_receive(struct export_job *job, struct export_output *output,
                          struct pmud_error *error)
{
	const char *method = job->format == &history_format ? "io.pmud.history.Export"
	                                                    : "io.pmud.exports.Export";
	struct export_summary *summary = &job->summary;
	_cleanup_(varlink_deinit) struct varlink connection = VARLINK_EMPTY;
	_cleanup_(buffer_deinit) struct buffer parameters = {};

	write_parameters(job, &parameters);

	int r = varlink_start_call(&connection, job->invocation->socket, method, &parameters, true,
	                           error);

	while (r == 0 && connection.n_pending > 0)
		r = receive_reply(&connection, output, summary, error);
	if (r == 0 && (summary->bytes == 0 || summary->bytes != output->written))
		return error_set(error, -EBADMSG,
		                 "pmud ended the export before all of it had come");
	return r;
}
