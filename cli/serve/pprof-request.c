#include "cli/serve/pprof-request.h"

#include "cli/serve/async-call.h"
#include "cli/serve/response-body.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/text.h"
#include "lib/base/timestamp.h"
#include "lib/export/base64.h"

#define TIMEOUT_NS (60 * NS_PER_S)

enum {
	SECONDS_DEFAULT = 30,
	SECONDS_MAX = 24 * 3600
};

/*
 * The whole profile is buffered, so that a failure midway gives an error status and not a truncated
 * file.
 */
struct pprof_request {
	struct http_client *client;
	struct async_call *call;
	struct response_body body;
};

/* A profile.proto with the sample type samples/count, and nothing else. */
static const char empty_profile[] = "\x0a\x04\x08\x01\x10\x02"
				    "\x32\x00"
				    "\x32\x07samples"
				    "\x32\x05"
				    "count";

static void pprof_request_free(void *job)
{
	struct pprof_request *request = job;

	async_call_free(request->call);
	response_body_deinit(&request->body);
	free(request);
}

static void decode_data(struct response_body *body, struct json_reader *reader)
{
	struct json_text text;

	if (!json_read_string(reader, &text))
		return;

	_cleanup_free_ char *digits = strndup(text.data, text.length);
	const int r = digits ? base64_decode(&body->pending, digits) : -ENOMEM;

	if (r < 0)
		json_reader_fail(reader, r);
	response_body_flush_if_full(body);
}

static void decode_reply(void *body, struct json_reader *reader)
{
	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "data"))
			decode_data(body, reader);
		else
			json_skip_member(reader);
}

static int http_status_of(const struct async_call_result *result)
{
	if (text_equal(result->error_name, "io.pmud.reports.NotSampled"))
		return HTTP_NOTFOUND;
	if (text_equal(result->error_name, "org.varlink.service.InvalidParameter"))
		return HTTP_BADREQUEST;
	return HTTP_SERVUNAVAIL;
}

static void on_done(void *userdata, const struct async_call_result *result)
{
	struct pprof_request *request = userdata;

	/*
	 * An idle cgroup gets an empty profile, so that the scraper does not mark the target as
	 * down.
	 */
	if (text_equal(result->error_name, "io.pmud.exports.NothingToExport")) {
		response_body_deinit(&request->body);
		response_body_init(&request->body, true);
		buffer_append(&request->body.pending, empty_profile, sizeof(empty_profile) - 1);
	} else if (result->code < 0) {
		http_fail(request->client, http_status_of(result), "%s", result->error.message);
		return;
	}
	if (response_body_finish(&request->body) < 0)
		http_fail(request->client, HTTP_SERVUNAVAIL, "out of memory");
	else
		http_reply(request->client, "application/octet-stream", request->body.bytes);
}

static void write_parameters(struct buffer *out, const struct http_client *client,
                             const struct time_window *window)
{
	const char *cgroup = http_parameter(client, "cgroup");

	json_begin_object(out, NULL);
	json_write_string(out, "format", "pprof");
	json_write_string(out, "cgroup", cgroup ? cgroup : "/**");
	time_window_write_for_samples(window, out);
	json_write_string(out, "event", http_parameter(client, "event"));
	json_end_object(out);
}

static int call_daemon(struct http_client *client, const struct exporter *exporter,
                       const struct time_window *window, struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer parameters = {};

	write_parameters(&parameters, client, window);

	struct pprof_request *request = parameters.failed ? NULL : calloc(1, sizeof(*request));

	if (!request)
		return error_oom(error);
	request->client = client;
	response_body_init(&request->body, false);
	http_defer(client, request, pprof_request_free);

	const struct async_call_options options = {
		.base = exporter->base,
		.socket = exporter->invocation->socket,
		.timeout_ns = TIMEOUT_NS,
		.methods = { { "io.pmud.exports.Export", parameters.data, decode_reply,
		               &request->body } },
		.n_methods = 1,
		.on_done = on_done,
		.userdata = request,
	};

	return async_call_new(&options, &request->call, error);
}

/* Leaves *ret_ns as it is if the parameter is not given. */
static int parse_time(const struct http_client *client, const char *name, uint64_t now_ns,
                      uint64_t *ret_ns, struct pmud_error *error)
{
	const char *text = http_parameter(client, name);
	const int r = text ? timestamp_parse(text, now_ns, ret_ns, error) : 0;

	if (r < 0)
		error_prefix(error, "%s", name);
	return r;
}

static int parse_window(const struct http_client *client, struct time_window *ret,
                        struct pmud_error *error)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_REALTIME);
	const char *text = http_parameter(client, "seconds");
	uint64_t seconds = SECONDS_DEFAULT;

	if (text && (text_to_u64(text, 10, &seconds) < 0 || seconds == 0 || seconds > SECONDS_MAX))
		return error_set(error, -EINVAL,
		                 "seconds: '%.80s' is not a whole number from 1 to %d", text,
		                 SECONDS_MAX);
	if (text && http_parameter(client, "since"))
		return error_set(error, -EINVAL,
		                 "either seconds or since says when to start, not both");
	if (parse_time(client, "since", now_ns, &ret->from_ns, error) < 0 ||
	    parse_time(client, "until", now_ns, &ret->to_ns, error) < 0)
		return -EINVAL;
	if (ret->from_ns >= (ret->to_ns ?: now_ns))
		return error_set(error, -EINVAL,
		                 "the range is reversed or empty: since is not before until");
	if (!time_window_is_given(ret))
		*ret = time_window_last(seconds * NS_PER_S);
	else if (ret->from_ns == 0)
		ret->from_ns = ret->to_ns - MIN(seconds * NS_PER_S, ret->to_ns);
	return 0;
}

void pprof_request_start(struct http_client *client, const struct exporter *exporter)
{
	static const char *const known[] = { "cgroup", "event", "seconds", "since", "until", NULL };
	const char *unknown = http_unknown_parameter(client, known);
	struct time_window window = {};
	struct pmud_error error;

	/* Otherwise a typo in the name "cgroup" would silently select every cgroup. */
	if (unknown)
		http_fail(client, HTTP_BADREQUEST,
		          "'%.80s' is no parameter; there are cgroup, event, seconds, since and "
		          "until",
		          unknown);
	else if (parse_window(client, &window, &error) < 0)
		http_fail(client, HTTP_BADREQUEST, "%s", error.message);
	else if (call_daemon(client, exporter, &window, &error) < 0)
		http_fail(client, HTTP_SERVUNAVAIL, "%s", error.message);
}
