#include "daemon/varlink/server.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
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
	/* How often to look at an idle listener, to keep that time recent. 0 for never. */
	uint64_t look_ns;
	/* CLOCK_MONOTONIC: no refusal is logged before then. */
	uint64_t quiet_until_ns;
};

DEFINE_CLEANUP(struct server *, server_free)

static void on_finished(void *userdata, struct connection *connection)
{
	account_hold(connection->account, QUOTA_CONNECTIONS, 1, 0);
	LIST_REMOVE(connection, link);
	connection_free(connection);
}

static void log_refusal(struct server *server, const struct connection *refused, const char *limit)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const struct account *greediest = refused->account;
	const struct connection *connection = NULL;

	if (now_ns < server->quiet_until_ns)
		return;
	server->quiet_until_ns = now_ns + REFUSAL_QUIET_NS;

	LIST_FOREACH(connection, &server->connections, link)
		if (connection->account->held[QUOTA_CONNECTIONS] >
		    greediest->held[QUOTA_CONNECTIONS])
			greediest = connection->account;
	log_info("refusing UID %ju at the limit on %s; UID %ju has the most connections, %" PRIu64,
	         (uintmax_t)refused->account->uid, limit, (uintmax_t)greediest->uid,
	         greediest->held[QUOTA_CONNECTIONS]);
}

static bool refuse(struct server *server, struct connection *connection, struct quota_limit limit)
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

	/* Before it is parsed, since that takes time too. */
	if (refuse(server, connection, account_check(connection->account, QUOTA_TIME)))
		return -EDQUOT;

	_cleanup_(stopwatch_stop) struct stopwatch stopwatch = stopwatch_start(connection->account);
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
	refuse(userdata, connection,
	       (struct quota_limit){ "requestBytes", CONNECTION_REQUEST_MAX });
}

/* root has the limit for each connection, and the others for all of theirs together. */
static size_t on_room(void *userdata, const struct connection *sender)
{
	const struct server *server = userdata;
	const struct connection *connection = NULL;
	size_t queued = connection_queued(sender);

	if (sender->access.level < ACCESS_CONTROL)
		LIST_FOREACH(connection, &server->connections, link)
			if (connection != sender && connection->account == sender->account)
				queued += connection_queued(connection);
	return CONNECTION_QUEUE_MAX - MIN(queued, CONNECTION_QUEUE_MAX);
}

static bool goes_before(const struct connection *a, const struct connection *b)
{
	if (a->access.level != b->access.level)
		return a->access.level < b->access.level;
	return a->progress_ns < b->progress_ns;
}

/* Memory is taken back from the lowest level, and there from who has not read for longest. */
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
			    connection->access.level <= sender->access.level &&
			    (!stuck || goes_before(connection, stuck)))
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
	const struct timeval look = clock_timeval(server->look_ns);

	event_add(server->accept_event, server->look_ns > 0 ? &look : NULL);
}

/* One with no grant has none to lose, so renewing its access ends no stream. */
static bool is_stranger(struct access *access)
{
	if (!access_is_tenant(access) || access->n_grants > 0)
		return false;
	access_renew(access);
	return access->n_grants == 0;
}

/* Anyone can connect, with as many UIDs as they have. Those who may read something go first. */
static bool displace_stranger(struct server *server, struct connection *newcomer)
{
	const struct account *account = newcomer->account;
	struct connection *connection = NULL;

	if (account->held[QUOTA_CONNECTIONS] >= account->held_max[QUOTA_CONNECTIONS] ||
	    !access_is_tenant(&newcomer->access) || is_stranger(&newcomer->access))
		return false;
	LIST_FOREACH(connection, &server->connections, link) {
		if (connection->account != account && is_stranger(&connection->access)) {
			on_finished(server, connection);
			return true;
		}
	}
	return false;
}

static bool admit(struct server *server, struct connection *connection)
{
	struct access *access = &connection->access;

	if (access_init(access, server->options.policy, connection->fd) == 0)
		connection->account = quotas_find(&server->quotas, access);
	if (!connection->account ||
	    refuse(server, connection, account_check(connection->account, QUOTA_TIME)))
		return false;

	_cleanup_(stopwatch_stop) struct stopwatch stopwatch = stopwatch_start(connection->account);

	if (access_is_tenant(access))
		peer_locate(&access->peer, connection->fd, server->backlog_empty_ns,
		            access->policy->hierarchy);

	struct quota_limit limit = account_hold(connection->account, QUOTA_CONNECTIONS, 0, 1);

	if (limit.name && displace_stranger(server, connection))
		limit = account_hold(connection->account, QUOTA_CONNECTIONS, 0, 1);
	return !refuse(server, connection, limit);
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

/* Returns whether there was a client. */
static bool accept_one(struct server *server, int listen_fd)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_BOOTTIME);
	const int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0 && errno == EAGAIN)
		server->backlog_empty_ns = now_ns;

	/* The client stays in the backlog, and the listener readable: do not spin on it. */
	if (fd < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		log_debug("cannot accept a connection: %m");
		if (loop_schedule(server->resume_event, ACCEPT_PAUSE_NS) == 0)
			event_del(server->accept_event);
	}
	if (fd >= 0)
		server_adopt(server, fd);
	return fd >= 0;
}

/* Several at a time, so that clients who come together are also heard together. */
static void on_accept(evutil_socket_t listen_fd, short what, void *userdata)
{
	for (size_t i = 0; i < ACCEPTS_PER_TURN && accept_one(userdata, listen_fd); i++)
		continue;
}

void server_review(struct server *server)
{
	struct connection *connection = NULL;

	LIST_FOREACH(connection, &server->connections, link)
		if (connection->stream)
			call_review_stream(connection);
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
	const uint64_t look_ns = peer_needs_age() ? NS_PER_S : 0;

	if (!server)
		return -ENOMEM;
	*server = (struct server){
		.base = base,
		.options = *options,
		.look_ns = look_ns,
		.owner = { on_message, on_oversized, on_room, on_backed_up, on_finished, server,
		           socket_closer_new() },
		.accept_event = loop_add(base, options->listen_fd, EV_READ | EV_PERSIST, look_ns,
		                         on_accept, server),
		.resume_event = evtimer_new(base, on_resume, server),
	};
	quotas_init(&server->quotas, options->connections_max);
	if (!server->owner.closer || !server->accept_event || !server->resume_event)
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
	socket_closer_free(server->owner.closer);
	quotas_deinit(&server->quotas);
	loop_remove(server->accept_event);
	loop_remove(server->resume_event);
	free(server);
}
