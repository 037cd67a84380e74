/*
 * /debug/pprof/profile. Go's own route samples for the given seconds and then answers. pmud has
 * the seconds that have just passed, so it answers at once.
 */
#include "cli/serve/async-call.h"
#include "cli/serve/exporter.h"
#include "cli/serve/response-body.h"
#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/text.h"
#include "lib/export/base64.h"

#define TIMEOUT_NS (60 * NS_PER_S)

enum {
	SECONDS_DEFAULT = 30,
	SECONDS_MAX = 24 * 3600
};

/* Kept whole, so that a failure half-way is a status and not a short file. */
struct pull {
	struct http_client *client;
	struct async_call *inquiry;
	struct response_body body;
};

static const struct {
	const char *error;
	int status;
} statuses[] = {
	{ "io.pmud.reports.NotSampled", HTTP_NOTFOUND },
	{ "org.varlink.service.InvalidParameter", HTTP_BADREQUEST },
};

/* A profile.proto with the sample type samples/count, and nothing else. */
static const char empty_profile[] = "\x0a\x04\x08\x01\x10\x02"
				    "\x32\x00"
				    "\x32\x07samples"
				    "\x32\x05"
				    "count";

static void pull_free(void *job)
{
	struct pull *pull = job;

	async_call_free(pull->inquiry);
	response_body_deinit(&pull->body);
	free(pull);
}

static void take_data(struct response_body *body, struct json_reader *reader)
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

static void take_reply(void *body, struct json_reader *reader)
{
	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "data"))
			take_data(body, reader);
		else
			json_skip_member(reader);
}

static int status_of(const struct async_call_result *outcome)
{
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		if (text_equal(outcome->name, statuses[i].error))
			return statuses[i].status;
	return HTTP_SERVUNAVAIL;
}

static void on_done(void *userdata, const struct async_call_result *outcome)
{
	struct pull *pull = userdata;

	/* An idle cgroup is no failure of the target. */
	if (text_equal(outcome->name, "io.pmud.exports.NothingToExport")) {
		response_body_deinit(&pull->body);
		response_body_init(&pull->body, true);
		buffer_append(&pull->body.pending, empty_profile, sizeof(empty_profile) - 1);
	} else if (outcome->code < 0) {
		http_fail(pull->client, status_of(outcome), "%s", outcome->error.message);
		return;
	}
	if (response_body_finish(&pull->body) < 0)
		http_fail(pull->client, HTTP_SERVUNAVAIL, "out of memory");
	else
		http_reply(pull->client, "application/octet-stream", NULL, pull->body.bytes);
}

static void write_parameters(struct buffer *out, const struct http_client *client, uint64_t seconds)
{
	const char *cgroup = http_parameter(client, "cgroup");

	json_begin_object(out, NULL);
	json_write_string(out, "format", "pprof");
	json_write_string(out, "cgroup", cgroup ? cgroup : "/**");
	json_write_count(out, "sinceMs", seconds * 1000);
	json_write_string(out, "event", http_parameter(client, "event"));
	json_end_object(out);
}

static int ask(struct http_client *client, const struct exporter *exporter, uint64_t seconds,
               struct pmud_error *error)
{
	_cleanup_(buffer_deinit) struct buffer parameters = {};

	write_parameters(&parameters, client, seconds);

	struct pull *pull = parameters.failed ? NULL : calloc(1, sizeof(*pull));

	if (!pull)
		return error_oom(error);
	pull->client = client;
	response_body_init(&pull->body, false);
	http_defer(client, pull, pull_free);

	const struct async_call_options plan = {
		.base = exporter->base,
		.socket = exporter->socket,
		.timeout_ns = TIMEOUT_NS,
		.questions = { { "io.pmud.exports.Export", parameters.data, take_reply,
		                 &pull->body } },
		.count = 1,
		.done = on_done,
		.userdata = pull,
	};

	return async_call_new(&plan, &pull->inquiry, error);
}

void pprof_request_start(struct http_client *client, struct exporter *exporter)
{
	static const char *const known[] = { "cgroup", "event", "seconds", NULL };
	const char *other = http_other_parameter(client, known);
	const char *text = http_parameter(client, "seconds");
	uint64_t seconds = SECONDS_DEFAULT;
	struct pmud_error error;

	/* A mistyped cgroup would otherwise give every cgroup. */
	if (other)
		http_fail(client, HTTP_BADREQUEST,
		          "'%.80s' is no parameter; there are cgroup, event and seconds", other);
	else if (text &&
	         (text_to_u64(text, 10, &seconds) < 0 || seconds == 0 || seconds > SECONDS_MAX))
		http_fail(client, HTTP_BADREQUEST,
		          "seconds: '%.80s' is not a whole number from 1 to %d", text, SECONDS_MAX);
	else if (ask(client, exporter, seconds, &error) < 0)
		http_fail(client, HTTP_SERVUNAVAIL, "%s", error.message);
}
