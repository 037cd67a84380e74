#include "cli/export/export-client.h"

#include "cli/common/output.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/client/varlink.h"
#include "lib/export/base64.h"
#include "lib/symbol/build-id.h"

/* Once it has begun, the worker is silent while large debug files are read. */
#define PATIENCE_MS UINT64_C(300000)

static void write_call(const struct invocation *invocation, const char *cgroup,
                       const struct export_format *format, const struct export_options *options,
                       struct buffer *out)
{
	json_begin_object(out, NULL);
	json_write_string(out, "format", format->name);
	json_write_string(out, "cgroup", cgroup);
	if (invocation->since_ns > 0)
		json_write_count(out, "sinceMs", (invocation->since_ns - 1) / NS_PER_MS + 1);
	if (options->event)
		json_write_string(out, "event", options->event);
	if (format->needs_binary) {
		json_write_string(out, "buildId", build_id_text(&options->binary.build_id).text);
		json_write_path(out, "fileName", options->binary.file_name);
	}
	json_end_object(out);
}

static int take_data(const char *text, struct export_output *output, struct pmud_error *error)
{
	const int r = base64_decode(&output->pending, text);

	if (r == -EINVAL)
		return error_set(error, -EBADMSG, "pmud sent data that is not base64");
	return r < 0 ? error_oom(error) : export_output_flush(output, error);
}

static int take_progress(const json_t *json, struct export_output *output, struct pmud_error *error)
{
	const struct export_progress progress = {
		.pass = (uint32_t)member_integer(json, "pass"),
		.samples = (uint64_t)member_integer(json, "samples"),
		.total = (uint64_t)member_integer(json, "total"),
	};

	return output->report_progress(output, &progress, error);
}

static int take_summary(const json_t *json, struct export_summary *summary,
                        struct pmud_error *error)
{
	const json_t *notes = json_object_get(json, "notes");

	summary->samples = (uint64_t)member_integer(json, "samples");
	summary->lost = (uint64_t)member_integer(json, "lost");
	summary->hides_lost = json_is_null(json_object_get(json, "lost"));
	summary->bytes = (uint64_t)member_integer(json, "bytes");
	for (size_t i = 0; i < json_array_size(notes); i++) {
		const char *note = json_string_value(json_array_get(notes, i));

		if (note && text_list_add(&summary->notes, "%s", note) < 0)
			return error_oom(error);
	}
	return 0;
}

static int take_reply(struct varlink *link, struct export_output *output,
                      struct export_summary *summary, struct pmud_error *error)
{
	_cleanup_json_ json_t *reply = NULL;
	const int r = varlink_receive(link, &reply, error);

	if (r < 0)
		return r;
	link->timeout_ms = PATIENCE_MS;
	if (json_is_string(json_object_get(reply, "data")))
		return take_data(member_string(reply, "data"), output, error);
	if (json_is_object(json_object_get(reply, "progress")))
		return take_progress(json_object_get(reply, "progress"), output, error);
	if (json_is_object(json_object_get(reply, "summary")))
		return take_summary(json_object_get(reply, "summary"), summary, error);
	return 0;
}

int export_client_receive(const struct invocation *invocation, const char *cgroup,
                          const struct export_format *format, const struct export_options *options,
                          struct export_output *output, struct export_summary *ret,
                          struct pmud_error *error)
{
	_cleanup_(varlink_deinit) struct varlink link = VARLINK_EMPTY;
	_cleanup_(buffer_deinit) struct buffer call = {};

	write_call(invocation, cgroup, format, options, &call);

	int r = call.failed ? error_oom(error) : varlink_connect(&link, invocation->socket, error);

	if (r == 0)
		r = varlink_send(&link, "io.pmud.exports.Export", buffer_text(&call), true, error);
	while (r == 0 && link.n_pending > 0)
		r = take_reply(&link, output, ret, error);
	if (r == 0 && (ret->bytes == 0 || ret->bytes != output->written))
		return error_set(error, -EBADMSG,
		                 "pmud ended the export before all of it had come");
	return r;
}
