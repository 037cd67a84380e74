#include "cli/serve/http.h"

#include "lib/base/decimal.h"
#include "lib/base/escape.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"

#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <sys/queue.h>

enum {
	CLIENTS_MAX = 128,
	HEADERS_SIZE_MAX = 8 * 1024,
	/* Of all replies together. */
	UNSENT_SIZE_MAX = 256 * 1024 * 1024,
	/* libevent would otherwise make a system call for each 16 KiB. */
	WRITE_SIZE = 4 * 1024 * 1024,
	/* Beyond this, the requests that a client sends ahead stay in its socket. */
	INPUT_SIZE_MAX = 4 * HEADERS_SIZE_MAX,
};

/* In the order in which clients are dropped to make room. */
enum phase {
	PHASE_ASKING,
	PHASE_IDLE,
	PHASE_TAKING,
	PHASE_WAITING,
};

/* A job has its own deadline. */
static const uint64_t seconds_allowed[] = {
	[PHASE_ASKING] = 5,
	[PHASE_IDLE] = 120,
	[PHASE_TAKING] = 30,
	[PHASE_WAITING] = 0,
};

struct http_client {
	TAILQ_ENTRY(http_client) link;
	struct http_server *server;
	struct bufferevent *stream;
	/* NULL until it is adopted, and until then the client holds a reference to the stream. */
	struct evhttp_connection *connection;
	struct evbuffer_cb_entry *on_input;
	struct event *timer;
	enum phase phase;

	struct evhttp_request *request;
	struct evkeyvalq parameters;
	void *job;
	void (*job_free)(void *job);
};

struct http_server {
	struct evhttp *evhttp;
	http_handler handler;
	void *userdata;
	/* By the time at which they entered their phase. */
	TAILQ_HEAD(, http_client) clients;
	size_t n_adopted;
};

static void enter(struct http_client *client, enum phase phase)
{
	client->phase = phase;
	TAILQ_REMOVE(&client->server->clients, client, link);
	TAILQ_INSERT_TAIL(&client->server->clients, client, link);
	if (seconds_allowed[phase] > 0)
		loop_schedule(client->timer, seconds_allowed[phase] * NS_PER_S);
	else
		event_del(client->timer);
}

static void forget_request(struct http_client *client)
{
	if (client->job)
		client->job_free(TAKE(client->job));
	evhttp_clear_headers(&client->parameters);
	client->request = NULL;
}

static void client_free(struct http_client *client)
{
	/* libevent leaves an unanswered request to us when its connection fails. */
	if (client->request && !evhttp_request_get_connection(client->request))
		evhttp_request_free(client->request);
	forget_request(client);
	if (client->on_input)
		evbuffer_remove_cb_entry(bufferevent_get_input(client->stream), client->on_input);
	if (client->connection)
		client->server->n_adopted--;
	else
		bufferevent_decref(client->stream);
	TAILQ_REMOVE(&client->server->clients, client, link);
	event_free(client->timer);
	free(client);
}

static void on_close(struct evhttp_connection *connection, void *client)
{
	client_free(client);
}

static void drop(struct http_client *client)
{
	/* Or the kernel would go on holding what the client does not take. */
	const struct linger reset = { .l_onoff = client->phase == PHASE_TAKING };

	setsockopt(http_socket(client), SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	evhttp_connection_free(client->connection);
}

/* The one that has been in that phase the longest, or NULL. */
static struct http_client *oldest(const struct http_client *spared, enum phase phase)
{
	struct http_client *client = NULL;

	TAILQ_FOREACH(client, &spared->server->clients, link)
		if (client != spared && client->connection && client->phase == phase)
			break;
	return client;
}

static void make_room(struct http_client *newcomer)
{
	struct http_client *victim = NULL;

	for (enum phase phase = PHASE_ASKING; !victim && phase < PHASE_WAITING; phase++)
		victim = oldest(newcomer, phase);
	drop(victim ? victim : newcomer);
}

static void limit_unsent(const struct http_client *spared)
{
	struct http_client *client = NULL;
	size_t unsent = 0;

	TAILQ_FOREACH(client, &spared->server->clients, link)
		unsent += evbuffer_get_length(bufferevent_get_output(client->stream));
	while (unsent > UNSENT_SIZE_MAX && (client = oldest(spared, PHASE_TAKING))) {
		unsent -= evbuffer_get_length(bufferevent_get_output(client->stream));
		drop(client);
	}
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *userdata)
{
	struct http_client *client = userdata;

	if (change->n_added > 0 && client->phase == PHASE_IDLE)
		enter(client, PHASE_ASKING);
}

/*
 * libevent 2.1 tells of no new connection. But it asks for a stream, and by the time that the loop
 * comes here it has made the connection the argument of that stream's callbacks.
 */
static void adopt(struct http_client *client)
{
	void *connection = NULL;

	bufferevent_getcb(client->stream, NULL, NULL, NULL, &connection);
	if (!connection) {
		client_free(client);
		return;
	}
	client->connection = connection;
	client->server->n_adopted++;
	bufferevent_decref(client->stream);
	evhttp_connection_set_closecb(connection, on_close, client);
	client->on_input = evbuffer_add_cb(bufferevent_get_input(client->stream), on_input, client);
	enter(client, PHASE_ASKING);
	if (client->server->n_adopted > CLIENTS_MAX)
		make_room(client);
}

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	struct http_client *client = userdata;

	if (client->connection)
		drop(client);
	else
		adopt(client);
}

/* Without memory, libevent makes a stream of its own, and on_request() turns that client away. */
static struct bufferevent *on_accept(struct event_base *base, void *userdata)
{
	struct http_server *server = userdata;
	_cleanup_free_ struct http_client *client = calloc(1, sizeof(*client));
	struct event *timer = client ? evtimer_new(base, on_timer, client) : NULL;
	struct bufferevent *stream =
		timer ? bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE) : NULL;

	if (!stream) {
		loop_remove(timer);
		return NULL;
	}
	*client = (struct http_client){ .server = server, .stream = stream, .timer = timer };
	TAILQ_INIT(&client->parameters);
	TAILQ_INSERT_TAIL(&server->clients, client, link);
	bufferevent_incref(stream);
	bufferevent_set_max_single_write(stream, WRITE_SIZE);
	bufferevent_setwatermark(stream, EV_READ, 0, INPUT_SIZE_MAX);
	event_active(timer, EV_TIMEOUT, 0);
	return TAKE(client)->stream;
}

static void on_sent(struct evhttp_request *request, void *userdata)
{
	struct http_client *client = userdata;
	const size_t sent_ahead = evbuffer_get_length(bufferevent_get_input(client->stream));

	enter(client, sent_ahead > 0 ? PHASE_ASKING : PHASE_IDLE);
}

static void send_reply(struct http_client *client, int status, const char *type)
{
	struct evhttp_request *request = client->request;
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	struct evbuffer *body = evhttp_request_get_output_buffer(request);
	char length[DECIMAL_DIGITS_MAX + 1];

	/* libevent gives none for HTTP/1.0, where a reply that is cut off would pass for whole. */
	snprintf(length, sizeof(length), "%zu", evbuffer_get_length(body));
	evhttp_add_header(headers, "Content-Length", length);
	evhttp_add_header(headers, "Content-Type", type);
	evhttp_add_header(headers, "Cache-Control", "no-store");
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	/* libevent 2.1 would send the body all the same. */
	if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
		evbuffer_drain(body, evbuffer_get_length(body));

	forget_request(client);
	enter(client, PHASE_TAKING);
	evhttp_request_set_on_complete_cb(request, on_sent, client);
	evhttp_send_reply(request, status, NULL, NULL);
	limit_unsent(client);
}

void http_add_header(struct http_client *client, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(client->request), name, value);
}

void http_reply(struct http_client *client, const char *type, const char *encoding,
                struct evbuffer *body)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(client->request);

	if (evbuffer_add_buffer(evhttp_request_get_output_buffer(client->request), body) < 0 ||
	    (encoding && evhttp_add_header(headers, "Content-Encoding", encoding) < 0))
		drop(client);
	else
		send_reply(client, HTTP_OK, type);
}

void http_fail(struct http_client *client, int status, const char *format, ...)
{
	_cleanup_(buffer_deinit) struct buffer line = {};
	va_list arguments;

	va_start(arguments, format);
	_cleanup_free_ char *text = text_vformat(format, arguments);
	va_end(arguments);

	escape_printable(&line, text ? text : "out of memory");
	evbuffer_add_printf(evhttp_request_get_output_buffer(client->request), "%s\n",
	                    buffer_text(&line));
	send_reply(client, status, "text/plain; charset=utf-8");
}

static void on_request(struct evhttp_request *request, void *userdata)
{
	struct http_server *server = userdata;
	const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
	const char *path = evhttp_uri_get_path(uri);
	const char *query = evhttp_uri_get_query(uri);
	struct http_client *client = NULL;

	TAILQ_FOREACH(client, &server->clients, link)
		if (client->connection == evhttp_request_get_connection(request))
			break;
	if (!client) {
		evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
		return;
	}

	client->request = request;
	enter(client, PHASE_WAITING);
	if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
		http_add_header(client, "Allow", "GET, HEAD");
		http_fail(client, HTTP_BADMETHOD, "only GET and HEAD are served");
	} else if (query && evhttp_parse_query_str(query, &client->parameters) < 0) {
		http_fail(client, HTTP_BADREQUEST, "the query is not NAME=VALUE&NAME=VALUE");
	} else {
		server->handler(client, path ? path : "", server->userdata);
	}
}

int http_socket(const struct http_client *client)
{
	return bufferevent_getfd(client->stream);
}

const char *http_header(const struct http_client *client, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(client->request), name);
}

const char *http_parameter(const struct http_client *client, const char *name)
{
	return evhttp_find_header(&client->parameters, name);
}

const char *http_other_parameter(const struct http_client *client, const char *const *names)
{
	const struct evkeyval *parameter = NULL;

	TAILQ_FOREACH(parameter, &client->parameters, next) {
		const char *const *name = names;

		while (*name && !text_equal_fold(*name, parameter->key))
			name++;
		if (!*name)
			return parameter->key;
	}
	return NULL;
}

bool http_accepts_gzip(const struct http_client *client)
{
	const char *header = http_header(client, "Accept-Encoding");
	_cleanup_free_ char *list = header ? strdup(header) : NULL;

	for (char *rest = list; rest;) {
		char *options = strsep(&rest, ",");
		const char *coding = text_trim(strsep(&options, ";"));
		const char *weight = options ? text_after_fold(text_trim(options), "q=") : NULL;

		if (text_equal_fold(coding, "gzip"))
			return !weight || weight[strspn(weight, "0.")] != '\0';
	}
	return false;
}

void http_defer(struct http_client *client, void *job, void (*job_free)(void *job))
{
	client->job = job;
	client->job_free = job_free;
}

struct http_server *http_server_new(struct event_base *base, http_handler handler, void *userdata)
{
	_cleanup_free_ struct http_server *server = calloc(1, sizeof(*server));
	struct evhttp *evhttp = server ? evhttp_new(base) : NULL;

	if (!evhttp)
		return NULL;
	*server =
		(struct http_server){ .evhttp = evhttp, .handler = handler, .userdata = userdata };
	TAILQ_INIT(&server->clients);

	/* All of them, since libevent would answer the others with 501. */
	evhttp_set_allowed_methods(evhttp, UINT16_MAX);
	evhttp_set_max_headers_size(evhttp, HEADERS_SIZE_MAX);
	evhttp_set_max_body_size(evhttp, 0);
	evhttp_set_timeout(evhttp, (int)seconds_allowed[PHASE_IDLE]);
	evhttp_set_bevcb(evhttp, on_accept, server);
	evhttp_set_gencb(evhttp, on_request, server);
	return TAKE(server);
}

void http_server_free(struct http_server *server)
{
	if (!server)
		return;
	evhttp_free(server->evhttp);
	for (struct http_client *client = TAILQ_FIRST(&server->clients), *next = NULL; client;
	     client = next) {
		next = TAILQ_NEXT(client, link);
		client_free(client);
	}
	free(server);
}

struct evhttp *http_server_evhttp(const struct http_server *server)
{
	return server->evhttp;
}
