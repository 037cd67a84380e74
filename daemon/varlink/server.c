#include "daemon/varlink/server.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/list.h"
#include "lib/base/loop.h"

#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>

#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)
#define REFUSAL_QUIET_NS (10 * NS_PER_S)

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
	struct quotas quotas;
	/* CLOCK_BOOTTIME: every client that is yet to be accepted has connected since. */
	uint64_t backlog_empty_ns;
	/* How often to poll an idle listener, to keep that time recent. 0 for never. */
	uint64_t idle_poll_ns;
	/* CLOCK_MONOTONIC: no refusal is logged before then. */
	uint64_t quiet_until_ns;
};

DEFINE_CLEANUP(struct server *, server_free)

static void on_finished(void *userdata, struct connection *connection)
{
	quota_hold(connection->account, QUOTA_CONNECTIONS, 1, 0);
	LIST_REMOVE(connection, link);
	connection_free(connection);
}

static void log_refusal(struct server *server, const struct connection *refused, const char *limit)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const struct quota_account *largest = refused->account;
	const struct connection *connection = NULL;

	if (now_ns < server->quiet_until_ns)
		return;
	server->quiet_until_ns = now_ns + REFUSAL_QUIET_NS;

	LIST_FOREACH(connection, &server->connections, link)
		if (connection->account->held[QUOTA_CONNECTIONS] > largest->held[QUOTA_CONNECTIONS])
			largest = connection->account;
	log_info("refusing UID %ju at the limit on %s; UID %ju has the most connections, %" PRIu64,
	         (uintmax_t)refused->account->uid, limit, (uintmax_t)largest->uid,
	         largest->held[QUOTA_CONNECTIONS]);
}

static bool refuse_if_exceeded(struct server *server, struct connection *connection,
                               struct quota_limit limit)
{
	if (!limit.name)
		return false;
	log_refusal(server, connection, limit.name);
	call_limit_exceeded(&(struct call){ .connection = connection }, limit.name, limit.maximum);
	return true;
}

static int on_message(void *userdata, struct connection *connection, const char *text,
                      size_t length)
{
	struct server *server = userdata;

	/* The limit is checked before the message is parsed, since parsing takes CPU time too. */
	if (refuse_if_exceeded(server, connection,
	                       quota_check(connection->account, QUOTA_CPU_TIME)))
		return -EDQUOT;

	QUOTA_CHARGE_SCOPE(connection->account);
	const int r = call_dispatch(connection, text, length, server->options.interfaces);

	if (r == -EBADMSG)
		log_debug("closing a connection that sent something other than a varlink call");
	else if (r < 0)
		log_warning("closing a connection: %s", strerror(-r));
	return r;
}

static void on_oversized(void *userdata, struct connection *connection)
{
	refuse_if_exceeded(userdata, connection,
	                   (struct quota_limit){ "requestBytes", CONNECTION_REQUEST_MAX });
}

/* For root the limit is on each connection, and for any other user on all of theirs together. */
static size_t on_room(void *userdata, const struct connection *sender)
{
	const struct server *server = userdata;
	const struct connection *connection = NULL;
	size_t queued = connection_backlog(sender);

	if (sender->peer.level < ACCESS_CONTROL)
		LIST_FOREACH(connection, &server->connections, link)
			if (connection != sender && connection->account == sender->account)
				queued += connection_backlog(connection);
	return CONNECTION_QUEUE_MAX - MIN(queued, CONNECTION_QUEUE_MAX);
}

/* Past SERVER_QUEUE_MAX, drops the clients of the lowest level that have not read for longest. */
static void on_backed_up(void *userdata, struct connection *sender)
{
	struct server *server = userdata;

	for (;;) {
		struct connection *connection = NULL;
		struct connection *stuck = NULL;
		size_t total = 0;

		LIST_FOREACH(connection, &server->connections, link) {
			total += connection_backlog(connection);
			if (connection != sender && connection_backlog(connection) > 0 &&
			    connection->peer.level <= sender->peer.level &&
			    (!stuck || connection_is_dropped_before(connection, stuck)))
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
	const struct timeval period = clock_timeval(server->idle_poll_ns);

	event_add(server->accept_event, server->idle_poll_ns > 0 ? &period : NULL);
}

/*
 * Anyone can connect, with as many UIDs as they have. So a tenant that has a grant may take the
 * connection slot of one that has none.
 */
static bool evict_peer_without_grants(struct server *server, struct connection *newcomer)
{
	const struct access_ops *ops = server->options.access_ops;
	const struct quota_account *account = newcomer->account;
	struct connection *connection = NULL;

	if (account->held[QUOTA_CONNECTIONS] >= account->connections_max ||
	    !peer_is_tenant(&newcomer->peer) || ops->is_empty(newcomer->access))
		return false;
	LIST_FOREACH(connection, &server->connections, link) {
		if (connection->account != account && ops->is_empty(connection->access)) {
			on_finished(server, connection);
			return true;
		}
	}
	return false;
}

static bool admit(struct server *server, struct connection *connection)
{
	const struct server_options *options = &server->options;
	struct peer *peer = &connection->peer;

	if (peer_init(peer, connection->fd) == 0)
		connection->access = options->access_ops->create(options->policy, peer);
	if (connection->access)
		connection->account = quotas_get_account(&server->quotas, peer);
	if (!connection->account ||
	    refuse_if_exceeded(server, connection,
	                       quota_check(connection->account, QUOTA_CPU_TIME)))
		return false;

	QUOTA_CHARGE_SCOPE(connection->account);

	if (peer_is_tenant(peer))
		peer_find_cgroup(peer, connection->fd, server->backlog_empty_ns,
		                 options->hierarchy);

	struct quota_limit limit = quota_hold(connection->account, QUOTA_CONNECTIONS, 0, 1);

	if (limit.name && evict_peer_without_grants(server, connection))
		limit = quota_hold(connection->account, QUOTA_CONNECTIONS, 0, 1);
	return !refuse_if_exceeded(server, connection, limit);
}

struct connection *server_adopt(struct server *server, int fd)
{
	struct connection *connection = NULL;

	if (connection_new(server->base, fd, &server->owner, &connection) < 0)
		return NULL;
	if (!admit(server, connection)) {
		connection_free(connection);
		return NULL;
	}
	LIST_INSERT_HEAD(&server->connections, connection, link);
	return connection;
}

/* Several at a time, so that the calls of clients that connect together can share an answer. */
static void on_accept(evutil_socket_t listen_fd, short what, void *userdata)
{
	struct server *server = userdata;

	for (size_t i = 0; i < ACCEPTS_PER_TURN; i++) {
		const uint64_t now_ns = clock_now_ns(CLOCK_BOOTTIME);
		const int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0) {
			server_adopt(server, fd);
			continue;
		}
		if (errno == EAGAIN) {
			server->backlog_empty_ns = now_ns;
		} else if (errno != EINTR && errno != ECONNABORTED) {
			/* The listener stays readable, so pause in order not to spin. */
			log_debug("cannot accept a connection: %m");
			if (loop_schedule(server->resume_event, ACCEPT_PAUSE_NS) == 0)
				event_del(server->accept_event);
		}
		return;
	}
}

void server_check_stream_access(struct server *server)
{
	struct connection *connection = NULL;

	LIST_FOREACH(connection, &server->connections, link)
		if (connection->stream)
			call_check_stream_access(connection);
}

bool server_has_others_waiting(const struct server *server, const struct connection *caller)
{
	const struct connection *connection = NULL;

	LIST_FOREACH(connection, &server->connections, link)
		if (connection != caller && !connection->stream &&
		    evbuffer_get_length(connection->input) > 0)
			return true;
	return false;
}

int server_new(struct event_base *base, const struct server_options *options, struct server **ret)
{
	_cleanup_(server_freep) struct server *server = malloc(sizeof(*server));
	const uint64_t idle_poll_ns = peer_is_verified_by_age() ? NS_PER_S : 0;

	if (!server)
		return -ENOMEM;
	*server = (struct server){
		.base = base,
		.options = *options,
		.idle_poll_ns = idle_poll_ns,
		.owner = { on_message, on_oversized, on_room, on_backed_up, on_finished, server,
		           socket_closer_new(), options->access_ops, options->quota_config->error },
		.accept_event = loop_add(base, options->listen_fd, EV_READ | EV_PERSIST,
		                         idle_poll_ns, on_accept, server),
		.resume_event = evtimer_new(base, on_resume, server),
	};
	quotas_init(&server->quotas, options->quota_config, options->connections_max);
	if (!server->owner.closer || !server->accept_event || !server->resume_event)
		return -ENOMEM;
	*ret = TAKE(server);
	return 0;
}

void server_free(struct server *server)
{
	if (!server)
		return;
	LIST_FOREACH_SAFE(connection, &server->connections, link)
		connection_free(connection);
	socket_closer_free(server->owner.closer);
	quotas_deinit(&server->quotas);
	loop_remove(server->accept_event);
	loop_remove(server->resume_event);
	free(server);
}
