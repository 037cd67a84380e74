#include "cli/serve/http.h"

#include "cli/serve/inflater.h"
#include "lib/base/decimal.h"
#include "lib/base/escape.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"

#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/queue.h>

enum {
	CLIENTS_MAX = 128,
	HEADERS_SIZE_MAX = 8 * 1024,
	/* The limit on the unsent bytes of all responses together. */
	UNSENT_SIZE_MAX = 64 * 1024 * 1024,
	/* libevent would otherwise make a system call for each 16 KiB. */
	WRITE_SIZE = 4 * 1024 * 1024,
	/* Beyond this, a client's pipelined requests stay in its socket. */
	INPUT_SIZE_MAX = 4 * HEADERS_SIZE_MAX,
};

/* What a connection is doing. If there are too many, those in an earlier phase are closed first. */
enum http_phase {
	PHASE_READING,
	PHASE_IDLE,
	PHASE_SENDING,
	PHASE_HANDLING,
};

/* The time limit of each phase. 0 means none: a handler keeps its own deadline. */
static const uint64_t timeouts_s[] = {
	[PHASE_READING] = 5,
	[PHASE_IDLE] = 120,
	[PHASE_SENDING] = 30,
	[PHASE_HANDLING] = 0,
};

struct http_client {
	TAILQ_ENTRY(http_client) link;
	struct http_server *server;
	struct bufferevent *stream;
	/* NULL until attach_connection(). Until then the client holds a reference to stream. */
	struct evhttp_connection *connection;
	struct evbuffer_cb_entry *on_input;
	struct event *timer;
	enum http_phase phase;

	struct evhttp_request *request;
	struct evkeyvalq parameters;
	void *job;
	void (*job_free)(void *job);
	/* See http_when_sent(). */
	void (*on_job_sent)(void *job);
	/* The rest of a response that is being decompressed, or NULL. */
	struct inflater *inflater;
};

struct http_server {
	struct evhttp *evhttp;
	http_handler handler;
	void *userdata;
	/* Ordered by the time at which they entered their current phase. */
	TAILQ_HEAD(, http_client) clients;
	size_t n_connections;
};

static void enter_phase(struct http_client *client, enum http_phase phase)
{
	client->phase = phase;
	TAILQ_REMOVE(&client->server->clients, client, link);
	TAILQ_INSERT_TAIL(&client->server->clients, client, link);
	if (timeouts_s[phase] > 0)
		loop_schedule(client->timer, timeouts_s[phase] * NS_PER_S);
	else
		event_del(client->timer);
}

static void end_job(struct http_client *client)
{
	client->on_job_sent = NULL;
	if (client->job)
		client->job_free(TAKE(client->job));
}

static void clear_request(struct http_client *client)
{
	if (!client->on_job_sent)
		end_job(client);
	inflater_free(TAKE(client->inflater));
	evhttp_clear_headers(&client->parameters);
	client->request = NULL;
}

static void client_free(struct http_client *client)
{
	/* When a connection fails, libevent does not free its unanswered request. */
	if (client->request && !evhttp_request_get_connection(client->request))
		evhttp_request_free(client->request);
	end_job(client);
	clear_request(client);
	if (client->on_input)
		evbuffer_remove_cb_entry(bufferevent_get_input(client->stream), client->on_input);
	if (client->connection)
		client->server->n_connections--;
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

static void disconnect(struct http_client *client)
{
	/* Without a TCP reset, the kernel would keep the data that the client has not read. */
	const struct linger reset = { .l_onoff = client->phase == PHASE_SENDING };

	setsockopt(http_socket(client), SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	evhttp_connection_free(client->connection);
}

/* The client, other than except, that has been in the phase longest, or NULL. */
static struct http_client *oldest_in_phase(const struct http_client *except, enum http_phase phase)
{
	struct http_client *client = NULL;

	TAILQ_FOREACH(client, &except->server->clients, link)
		if (client != except && client->connection && client->phase == phase)
			break;
	return client;
}

static void limit_clients(struct http_client *newest)
{
	struct http_client *oldest = NULL;

	for (enum http_phase phase = PHASE_READING; !oldest && phase < PHASE_HANDLING; phase++)
		oldest = oldest_in_phase(newest, phase);
	disconnect(oldest ? oldest : newest);
}

static size_t unsent_size(const struct http_client *client)
{
	return evbuffer_get_length(bufferevent_get_output(client->stream)) +
	       (client->inflater ? inflater_size(client->inflater) : 0);
}

static void limit_unsent(const struct http_client *except)
{
	struct http_client *client = NULL;
	size_t unsent = 0;

	TAILQ_FOREACH(client, &except->server->clients, link)
		unsent += unsent_size(client);
	while (unsent > UNSENT_SIZE_MAX && (client = oldest_in_phase(except, PHASE_SENDING))) {
		unsent -= unsent_size(client);
		disconnect(client);
	}
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *userdata)
{
	struct http_client *client = userdata;

	if (change->n_added > 0 && client->phase == PHASE_IDLE)
		enter_phase(client, PHASE_READING);
}

/*
 * libevent 2.1 has no callback for a new connection. It does call on_accept() to get a bufferevent,
 * and afterwards makes the connection the argument of that bufferevent's callbacks. So on_accept()
 * activates the client's timer, and the timer's callback runs this function, which reads the
 * connection from that argument.
 */
static void attach_connection(struct http_client *client)
{
	void *connection = NULL;

	bufferevent_getcb(client->stream, NULL, NULL, NULL, &connection);
	if (!connection) {
		client_free(client);
		return;
	}
	client->connection = connection;
	client->server->n_connections++;
	bufferevent_decref(client->stream);
	evhttp_connection_set_closecb(connection, on_close, client);
	client->on_input = evbuffer_add_cb(bufferevent_get_input(client->stream), on_input, client);
	enter_phase(client, PHASE_READING);
	if (client->server->n_connections > CLIENTS_MAX)
		limit_clients(client);
}

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	struct http_client *client = userdata;

	if (client->connection)
		disconnect(client);
	else
		attach_connection(client);
}

/*
 * If this returns NULL, libevent makes its own bufferevent, and on_request() refuses that client.
 */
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
	const size_t pipelined = evbuffer_get_length(bufferevent_get_input(client->stream));

	if (client->on_job_sent)
		client->on_job_sent(client->job);
	end_job(client);
	enter_phase(client, pipelined > 0 ? PHASE_READING : PHASE_IDLE);
}

static void add_headers(struct http_client *client, const char *type, uint64_t length)
{
	char digits[DECIMAL_DIGITS_MAX + 1];

	/* libevent omits this for HTTP/1.0, where a truncated response would then look complete. */
	snprintf(digits, sizeof(digits), "%" PRIu64, length);
	http_add_header(client, "Content-Length", digits);
	http_add_header(client, "Content-Type", type);
	http_add_header(client, "Cache-Control", "no-store");
	http_add_header(client, "X-Content-Type-Options", "nosniff");
}

static void send_reply(struct http_client *client, int status, const char *type)
{
	struct evhttp_request *request = client->request;
	struct evbuffer *body = evhttp_request_get_output_buffer(request);

	add_headers(client, type, evbuffer_get_length(body));
	/* libevent 2.1 would send the body even for HEAD. */
	if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
		evbuffer_drain(body, evbuffer_get_length(body));

	clear_request(client);
	enter_phase(client, PHASE_SENDING);
	evhttp_request_set_on_complete_cb(request, on_sent, client);
	evhttp_send_reply(request, status, NULL, NULL);
	limit_unsent(client);
}

/* Called whenever the socket has taken all that was written so far. */
static void send_next_piece(struct evhttp_connection *connection, void *userdata)
{
	struct http_client *client = userdata;
	struct evhttp_request *request = client->request;
	_cleanup_(evbuffer_freep) struct evbuffer *piece = evbuffer_new();
	int r = 0;

	if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
		r = piece ? inflater_read(client->inflater, piece) : -ENOMEM;
	if (r < 0 || !piece) {
		disconnect(client);
		return;
	}
	evhttp_send_reply_chunk_with_cb(request, piece, send_next_piece, client);
	if (r > 0)
		return;
	clear_request(client);
	evhttp_send_reply_end(request);
}

static void send_inflated(struct http_client *client, const char *type, struct evbuffer *body,
                          uint64_t length)
{
	client->inflater = inflater_new(body);
	if (!client->inflater) {
		http_fail(client, HTTP_SERVUNAVAIL, "out of memory");
		return;
	}
	add_headers(client, type, length);
	end_job(client);
	enter_phase(client, PHASE_SENDING);
	evhttp_request_set_on_complete_cb(client->request, on_sent, client);
	evhttp_send_reply_start(client->request, HTTP_OK, NULL);
	limit_unsent(client);
	send_next_piece(client->connection, client);
}

void http_add_header(struct http_client *client, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(client->request), name, value);
}

void http_reply(struct http_client *client, const char *type, struct evbuffer *body)
{
	if (evbuffer_add_buffer(evhttp_request_get_output_buffer(client->request), body) < 0)
		disconnect(client);
	else
		send_reply(client, HTTP_OK, type);
}

static bool accepts_gzip(const struct http_client *client)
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

void http_reply_compressed(struct http_client *client, const char *type, struct evbuffer *body,
                           uint64_t length)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(client->request);

	if (!accepts_gzip(client))
		send_inflated(client, type, body, length);
	else if (evhttp_add_header(headers, "Content-Encoding", "gzip") < 0)
		disconnect(client);
	else
		http_reply(client, type, body);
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
	enter_phase(client, PHASE_HANDLING);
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

const char *http_peer_address(const struct http_client *client)
{
	char *address = NULL;
	ev_uint16_t port = 0;

	evhttp_connection_get_peer(client->connection, &address, &port);
	return address;
}

const char *http_header(const struct http_client *client, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(client->request), name);
}

const char *http_parameter(const struct http_client *client, const char *name)
{
	return evhttp_find_header(&client->parameters, name);
}

const char *http_unknown_parameter(const struct http_client *client, const char *const *names)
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

void http_defer(struct http_client *client, void *job, void (*job_free)(void *job))
{
	client->job = job;
	client->job_free = job_free;
}

void http_when_sent(struct http_client *client, void (*callback)(void *job))
{
	/* libevent does not watch a connection while its request is being handled. */
	struct pollfd hang_up = { .fd = http_socket(client), .events = POLLRDHUP };

	if (evhttp_request_get_command(client->request) != EVHTTP_REQ_HEAD &&
	    poll(&hang_up, 1, 0) <= 0)
		client->on_job_sent = callback;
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

	/*
	 * Allow every method, so that on_request() can respond with 405. libevent would send 501.
	 */
	evhttp_set_allowed_methods(evhttp, UINT16_MAX);
	evhttp_set_max_headers_size(evhttp, HEADERS_SIZE_MAX);
	evhttp_set_max_body_size(evhttp, 0);
	evhttp_set_timeout(evhttp, (int)timeouts_s[PHASE_IDLE]);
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
