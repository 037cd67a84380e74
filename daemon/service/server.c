#include "service/server.h"

#include "base/cleanup.h"
#include "log.h"
#include "loop.h"

#include <string.h>
#include <sys/socket.h>

#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)

enum {
	ACCEPTS_PER_TURN = 64
};

struct server {
	struct event_base *base;
	struct server_options options;
	struct connection_owner owner;
	struct event *accept_event;
	struct event *resume_event;
	LIST_HEAD(, connection) connections;
	uint64_t n_connections;
	uint64_t n_unprivileged;
};

DEFINE_CLEANUP(struct server *, server_free)

static void on_finished(void *userdata, struct connection *connection)
{
	struct server *server = userdata;

	server->n_connections--;
	server->n_unprivileged -= connection->access < ACCESS_CONTROL;
	LIST_REMOVE(connection, link);
	connection_free(connection);
}

static int on_message(void *userdata, struct connection *connection, const char *text,
                      size_t length)
{
	const struct server *server = userdata;
	const int r = call_dispatch(connection, text, length, server->options.interfaces,
	                            server->options.userdata);

	if (r == -EBADMSG)
		log_debug("closing a connection that sent something other than a varlink call");
	else if (r < 0)
		log_warning("closing a connection: %s", strerror(-r));
	return r;
}

static void on_oversized(void *userdata, struct connection *connection)
{
	call_limit_exceeded(&(struct call){ .connection = connection }, "requestBytes",
	                    CONNECTION_REQUEST_MAX);
}

/* Memory is taken back from whoever has gone longest without reading. */
static void on_backed_up(void *userdata, struct connection *sender)
{
	struct server *server = userdata;

	for (;;) {
		struct connection *connection = NULL;
		struct connection *stuck = NULL;
		size_t total = 0;

		LIST_FOREACH(connection, &server->connections, link) {
			total += connection_queued(connection);
			if (connection != sender && connection_queued(connection) > 0 &&
			    (!stuck || connection->progress_ns < stuck->progress_ns))
				stuck = connection;
		}
		if (total <= SERVER_QUEUE_MAX || !stuck)
			return;
		log_info("closing a connection that does not read its replies");
		on_finished(server, stuck);
	}
}

static void on_resume(evutil_socket_t fd, short what, void *userdata)
{
	const struct server *server = userdata;

	event_add(server->accept_event, NULL);
}

struct connection *server_adopt(struct server *server, int fd)
{
	struct connection *connection = NULL;

	if (connection_new(server->base, fd, &server->owner, &connection) < 0)
		return NULL;
	connection->access = access_level_of(fd, server->options.group);
	server->n_connections++;
	server->n_unprivileged += connection->access < ACCESS_CONTROL;
	LIST_INSERT_HEAD(&server->connections, connection, link);
	return connection;
}

/* Returns whether there was a client. */
static bool accept_one(struct server *server, int listen_fd)
{
	const int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	/* The client stays in the backlog, and the listener readable: do not spin on it. */
	if (fd < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		log_debug("cannot accept a connection: %m");
		if (loop_schedule(server->resume_event, ACCEPT_PAUSE_NS) == 0)
			event_del(server->accept_event);
	}

	struct connection *connection = fd >= 0 ? server_adopt(server, fd) : NULL;
	const uint64_t limit = server->options.connections_max;

	if (connection && (server->n_connections > limit || server->n_unprivileged > limit / 2)) {
		call_limit_exceeded(&(struct call){ .connection = connection }, "connections",
		                    server->n_connections > limit ? limit : limit / 2);
		on_finished(server, connection);
	}
	return fd >= 0;
}

/* Several at a time, so that clients who come together are also heard together. */
static void on_accept(evutil_socket_t listen_fd, short what, void *userdata)
{
	for (size_t i = 0; i < ACCEPTS_PER_TURN && accept_one(userdata, listen_fd); i++)
		continue;
}

bool server_has_others_waiting(const struct server *server, const struct connection *asker)
{
	const struct connection *connection = NULL;

	LIST_FOREACH(connection, &server->connections, link)
		if (connection != asker && connection_has_input(connection))
			return true;
	return false;
}

int server_new(struct event_base *base, const struct server_options *options, struct server **ret)
{
	_cleanup_(server_freep) struct server *server = malloc(sizeof(*server));

	if (!server)
		return -ENOMEM;
	*server = (struct server){
		.base = base,
		.options = *options,
		.owner = { on_message, on_oversized, on_backed_up, on_finished, server },
		.accept_event = loop_add(base, options->listen_fd, EV_READ | EV_PERSIST, 0,
		                         on_accept, server),
		.resume_event = evtimer_new(base, on_resume, server),
	};
	if (!server->accept_event || !server->resume_event)
		return -ENOMEM;
	*ret = TAKE(server);
	return 0;
}

void server_free(struct server *server)
{
	if (!server)
		return;
	for (struct connection *connection = LIST_FIRST(&server->connections), *next = NULL;
	     connection; connection = next) {
		next = LIST_NEXT(connection, link);
		connection_free(connection);
	}
	loop_remove(server->accept_event);
	loop_remove(server->resume_event);
	free(server);
}
