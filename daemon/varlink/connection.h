/*
 * One client's connection: it reads NUL-terminated messages and writes replies, and never blocks.
 *
 * A connection handles one message in each iteration of the event loop, and only once its earlier
 * replies have been sent. So no client can keep the others waiting, or queue more than one answer.
 *
 * A stream is a call that goes on after its handler has returned. A connection has at most one, and
 * handles no further message until that has ended.
 */
#pragma once

#include "daemon/varlink/client-socket.h"
#include "daemon/varlink/quota.h"
#include "lib/base/buffer.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/queue.h>
#include <sys/uio.h>

enum {
	CONNECTION_REQUEST_MAX = 64 * 1024,
	CONNECTION_QUEUE_MAX = 64 * 1024 * 1024,
};

struct connection;

/* What a peer has been granted. The user of the server defines it, and provides these functions. */
struct access;

struct access_ops {
	/* Also sets peer->level. The peer outlives the result. NULL without memory. */
	struct access *(*create)(const void *policy, struct peer *peer);
	void (*free)(struct access *access);
	/* Brings the grants up to date. Returns false if the peer has lost any. */
	bool (*renew)(struct access *access);
	/* Whether the peer is a tenant that has no grant. This must end no stream. */
	bool (*is_empty)(struct access *access);
};

/* What all the connections of a server share. */
struct connection_owner {
	/* A negative result closes the connection, once what is queued has been sent. */
	int (*message)(void *userdata, struct connection *connection, const char *text,
	               size_t length);
	/*
	 * The request is longer than CONNECTION_REQUEST_MAX. The connection then closes likewise.
	 */
	void (*oversized)(void *userdata, struct connection *connection);
	/* How many more bytes the connection may queue. */
	size_t (*room)(void *userdata, const struct connection *connection);
	/* The connection has queued output that the client did not take at once. */
	void (*backed_up)(void *userdata, struct connection *connection);
	/* The owner must free the connection. */
	void (*finished)(void *userdata, struct connection *connection);
	void *userdata;
	struct socket_closer *closer;
	const struct access_ops *access_ops;
	/* See struct quota_config. */
	const char *limit_error;
};

struct connection {
	LIST_ENTRY(connection) link;
	/* The owner sets these three. The first two are freed with the connection. */
	struct peer peer;
	struct access *access;
	struct quota_account *account;
	/* CLOCK_MONOTONIC: when the client last had nothing waiting, or took some of it. */
	uint64_t progress_ns;
	/* CLOCK_MONOTONIC: all the requests that have been read had arrived by then. */
	uint64_t received_ns;

	const struct connection_owner *owner;
	int fd;
	struct evbuffer *input;
	struct evbuffer *output;
	struct event *read_event;
	struct event *write_event;
	struct event *process_event;
	struct event *hang_up_event;
	/* No more will be read. */
	bool input_ended;
	/* Nothing that is written will arrive. */
	bool output_ended;

	/* Set in a forked process, which has no event loop: sending then waits for room. */
	bool blocking;

	/* See connection_hold(). */
	size_t held;
	/* NULL if there is no stream. */
	void *stream;
	void (*stream_free)(void *stream);
	/* Optional. It is called when nothing is queued. */
	void (*stream_resume)(void *stream);
};

/* Takes the descriptor, even if it fails. */
int connection_new(struct event_base *base, int fd, const struct connection_owner *owner,
                   struct connection **ret);
void connection_free(struct connection *connection);

/*
 * The parts make one message, with its NUL, or a piece of one. Fails with -ENOBUFS if the owner has
 * no room, unless urgent.
 */
int connection_send(struct connection *connection, const struct iovec *parts, size_t count,
                    bool urgent);

size_t connection_queued(const struct connection *connection);

/*
 * Says how many bytes are kept elsewhere for output that is yet to be queued. They count against
 * the same limits as the queue, and this fails with -ENOBUFS if the owner has no room for them.
 */
int connection_hold(struct connection *connection, size_t size);

static inline size_t connection_backlog(const struct connection *connection)
{
	return connection_queued(connection) + connection->held;
}

/*
 * The order in which connections are dropped to make room: the lowest access level first, and
 * within a level the client that has not read for longest.
 */
bool connection_is_dropped_before(const struct connection *a, const struct connection *b);

/* The stream is freed when it is ended, or when the client leaves. */
void connection_begin_stream(struct connection *connection, void *stream,
                             void (*stream_free)(void *stream));

/* With a negative result, the connection also closes, once what is queued has been sent. */
void connection_end_stream(struct connection *connection, int result);
