#include "cli/serve/pprof-request.h"

#include "cli/serve/async-call.h"
#include "cli/serve/pprof-query.h"
#include "cli/serve/response-body.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/loop.h"
#include "lib/base/realtime-offset.h"
#include "lib/base/text.h"
#include "lib/export/base64.h"
#include "lib/export/pprof-encoder.h"

#include <sys/queue.h>

#define TIMEOUT_NS (60 * NS_PER_S)
/* How far back a pull goes after an outage. Pyroscope rejects a profile from over an hour ago. */
#define CATCH_UP_MAX_NS (1800 * NS_PER_S)

enum {
	/* The daemon has few workers, and one is left for people. */
	CALLS_MAX = 2,
	/* Half of the server's connections, so that /metrics can always be reached. */
	REQUESTS_MAX = 64
};

struct pprof_requests {
	struct event_base *base;
	const char *socket;
	struct pull_cursors *cursors;
	/* Oldest first. */
	TAILQ_HEAD(, pprof_request) queue;
	size_t count;
	struct event *dispatch;
};

/*
 * The whole profile is buffered, so that a failure midway gives an error status and not a truncated
 * file.
 */
struct pprof_request {
	TAILQ_ENTRY(pprof_request) link;
	struct pprof_requests *requests;
	struct http_client *client;
	/* A pull gets its window when it calls the daemon. */
	struct pprof_query query;
	bool is_pull;
	bool has_started;
	/* CLOCK_MONOTONIC: when it came, and the end of the pull that it follows, or 0. */
	uint64_t arrived_ns;
	uint64_t cursor_ns;
	/* What was added to such times to get the window's. */
	uint64_t offset_ns;
	/* NULL unless it waits for the daemon. */
	struct async_call *call;
	struct response_body body;
};

/* A profile.proto with samples/count as its sample type and its period's type. */
static const char empty_profile[] = "\x0a\x04\x08\x01\x10\x02"
				    "\x5a\x04\x08\x01\x10\x02"
				    "\x32\x00"
				    "\x32\x07samples"
				    "\x32\x05"
				    "count";

static void pprof_request_free(void *job)
{
	struct pprof_request *request = job;
	struct pprof_requests *requests = request->requests;

	TAILQ_REMOVE(&requests->queue, request, link);
	requests->count--;
	event_active(requests->dispatch, EV_TIMEOUT, 0);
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

static void decode_reply(void *userdata, struct json_reader *reader)
{
	struct pprof_request *request = userdata;

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "data"))
			decode_data(&request->body, reader);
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

static void write_empty_profile(struct response_body *body, const struct time_window *window)
{
	const uint64_t to_ns = window->to_ns ?: clock_now_ns(CLOCK_REALTIME);

	response_body_deinit(body);
	response_body_init(body, true);
	buffer_append(&body->pending, empty_profile, sizeof(empty_profile) - 1);
	protobuf_number(&body->pending, PROFILE_TIME, window->from_ns);
	protobuf_number(&body->pending, PROFILE_DURATION, to_ns - MIN(to_ns, window->from_ns));
}

static void on_sent(void *job)
{
	const struct pprof_request *request = job;

	pull_cursors_advance(request->requests->cursors, &request->query.pull, request->cursor_ns,
	                     request->query.window.to_ns - request->offset_ns);
}

static void on_done(void *userdata, const struct async_call_result *result)
{
	struct pprof_request *request = userdata;

	/*
	 * An idle cgroup gets an empty profile, so that the scraper does not mark the target as
	 * down.
	 */
	if (text_equal(result->error_name, "io.pmud.exports.NothingToExport")) {
		write_empty_profile(&request->body, &request->query.window);
	} else if (result->code < 0) {
		http_fail(request->client, http_status_of(result), "%s", result->error.message);
		return;
	}
	if (response_body_finish(&request->body) < 0) {
		http_fail(request->client, HTTP_SERVUNAVAIL, "out of memory");
		return;
	}
	async_call_free(TAKE(request->call));
	event_active(request->requests->dispatch, EV_TIMEOUT, 0);
	if (request->is_pull)
		http_when_sent(request->client, on_sent);
	http_reply(request->client, "application/octet-stream", request->body.bytes);
}

/* The end is now, and not when the daemon gets to it, since only up to now has it every sample. */
static void choose_window(struct pprof_request *request)
{
	const struct pull *pull = &request->query.pull;
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	uint64_t span_ns = pull->span_ns;

	request->offset_ns = realtime_offset_ns();
	request->cursor_ns = pull_cursors_find(request->requests->cursors, pull, now_ns);
	if (request->cursor_ns > 0)
		span_ns = MIN(now_ns - request->cursor_ns, pull->span_ns + CATCH_UP_MAX_NS);
	request->query.window.to_ns = now_ns + request->offset_ns;
	request->query.window.from_ns = request->query.window.to_ns - span_ns;
}

static int call_daemon(struct pprof_request *request, struct pmud_error *error)
{
	const struct pprof_query *query = &request->query;
	_cleanup_(buffer_deinit) struct buffer parameters = {};

	if (request->is_pull)
		choose_window(request);
	json_begin_object(&parameters, NULL);
	json_write_string(&parameters, "format", "pprof");
	json_write_string(&parameters, "cgroup", query->cgroup);
	time_window_write(&query->window, &parameters);
	json_write_string(&parameters, "event", query->event);
	json_write_bool(&parameters, "bounded", true);
	json_write_bool(&parameters, "consecutive", request->is_pull);
	json_end_object(&parameters);
	if (parameters.failed)
		return error_oom(error);

	const struct async_call_options options = {
		.base = request->requests->base,
		.socket = request->requests->socket,
		.timeout_ns = TIMEOUT_NS,
		.methods = { { "io.pmud.exports.Export", parameters.data, decode_reply, request } },
		.n_methods = 1,
		.on_done = on_done,
		.userdata = request,
	};

	response_body_init(&request->body, false);
	return async_call_new(&options, &request->call, error);
}

/* Until an earlier pull with its key has ended, a pull cannot know where to begin. */
static bool waits_for_cursor(const struct pprof_request *request)
{
	for (const struct pprof_request *earlier = TAILQ_FIRST(&request->requests->queue);
	     request->is_pull && earlier != request; earlier = TAILQ_NEXT(earlier, link))
		if (earlier->is_pull && earlier->query.pull.key == request->query.pull.key)
			return true;
	return false;
}

static struct pprof_request *next_request(const struct pprof_requests *requests)
{
	struct pprof_request *next = NULL;
	struct pprof_request *request = NULL;
	size_t n_calls = 0;

	TAILQ_FOREACH(request, &requests->queue, link) {
		n_calls += request->call != NULL;
		if (!next && !request->has_started && !waits_for_cursor(request))
			next = request;
	}
	return n_calls < CALLS_MAX ? next : NULL;
}

static void on_dispatch(evutil_socket_t fd, short what, void *requests)
{
	struct pmud_error error;

	for (struct pprof_request *request = NULL; (request = next_request(requests));) {
		request->has_started = true;
		if (clock_now_ns(CLOCK_MONOTONIC) - request->arrived_ns >= TIMEOUT_NS)
			http_fail(request->client, HTTP_SERVUNAVAIL,
			          "pmud has not answered earlier requests for profiles in time");
		else if (call_daemon(request, &error) < 0)
			http_fail(request->client, HTTP_SERVUNAVAIL, "%s", error.message);
	}
}

void pprof_requests_serve(struct pprof_requests *requests, struct http_client *client)
{
	struct pprof_query query;
	struct pmud_error error;

	if (pprof_query_parse(client, &query, &error) < 0) {
		http_fail(client, HTTP_BADREQUEST, "%s", error.message);
		return;
	}
	if (requests->count >= REQUESTS_MAX) {
		http_fail(client, HTTP_SERVUNAVAIL, "%d requests for profiles are waiting already",
		          REQUESTS_MAX);
		return;
	}

	struct pprof_request *request = malloc(sizeof(*request));

	if (!request) {
		http_fail(client, HTTP_SERVUNAVAIL, "out of memory");
		return;
	}
	*request = (struct pprof_request){ .requests = requests,
		                           .client = client,
		                           .query = query,
		                           .is_pull = !time_window_is_given(&query.window),
		                           .arrived_ns = clock_now_ns(CLOCK_MONOTONIC) };
	TAILQ_INSERT_TAIL(&requests->queue, request, link);
	requests->count++;
	http_defer(client, request, pprof_request_free);
	event_active(requests->dispatch, EV_TIMEOUT, 0);
}

struct pprof_requests *pprof_requests_new(struct event_base *base, const char *socket)
{
	struct pprof_requests *requests = malloc(sizeof(*requests));

	if (!requests)
		return NULL;
	*requests = (struct pprof_requests){ .base = base,
		                             .socket = socket,
		                             .cursors = pull_cursors_new(),
		                             .dispatch = evtimer_new(base, on_dispatch, requests) };
	TAILQ_INIT(&requests->queue);
	if (requests->cursors && requests->dispatch)
		return requests;
	pprof_requests_free(requests);
	return NULL;
}

void pprof_requests_free(struct pprof_requests *requests)
{
	if (!requests)
		return;
	loop_remove(requests->dispatch);
	pull_cursors_free(requests->cursors);
	free(requests);
}
