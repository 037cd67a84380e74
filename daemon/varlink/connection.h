/*
 * One client: NUL-framed messages in, replies out, and never a wait.
 *
 * A connection handles one message in each turn of the event loop, and only once its earlier
 * replies have left. So no client can keep the others waiting, or queue more than one answer.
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

struct connection_owner {
	/* A negative result closes the connection, once what is queued has been sent. */
	int (*message)(void *userdata, struct connection *connection, const char *text,
	               size_t length);
	/*
	 * The request is longer than CONNECTION_REQUEST_MAX. The connection then closes likewise.
	 */
	void (*oversized)(void *userdata, struct connection *connection);
	/* How many more bytes it may queue. */
	size_t (*room)(void *userdata, const struct connection *connection);
	/* It has queued output that the client did not take at once. */
	void (*backed_up)(void *userdata, struct connection *connection);
	/* The owner must free the connection. */
	void (*finished)(void *userdata, struct connection *connection);
	void *userdata;
	struct socket_closer *closer;
};

struct connection {
	LIST_ENTRY(connection) link;
	/* Both are the owner's to set, and the first is freed with the connection. */
	struct access access;
	struct account *account;
	/* CLOCK_MONOTONIC: when the client last had nothing waiting, or took some of it. */
	uint64_t progress_ns;
	/* CLOCK_MONOTONIC: all the requests that have been read had arrived by then. */
	uint64_t heard_ns;

	const struct connection_owner *owner;
	int fd;
	struct evbuffer *input;
	struct evbuffer *output;
	struct event *read_event;
	struct event *write_event;
	struct event *turn_event;
	struct event *hang_up_event;
	/* No more will be read, and none of what is written will arrive. */
	bool input_ended;
	bool output_ended;

	/* In a worker's process, where only fd and access are set, and sending waits. */
	bool blocking;

	/* The stream in progress, if any, which holds back later messages. */
	void (*stream_free)(void *stream);
	/* Optional: told when nothing is queued. It must not end the stream. */
	void (*stream_resume)(void *stream);
	void *stream;
};

/* Takes the descriptor, even if it fails. */
int connection_new(struct event_base *base, int fd, const struct connection_owner *owner,
                   struct connection **ret);
void connection_free(struct connection *connection);

/*
 * The parts make one message, NUL and all. Fails with -ENOBUFS if the owner has no room,
 * unless urgent.
 */
int connection_send(struct connection *connection, const struct iovec *parts, size_t count,
                    bool urgent);

size_t connection_queued(const struct connection *connection);
bool connection_has_input(const struct connection *connection);

/* The stream is freed when it is ended, or when the client leaves. */
void connection_begin_stream(struct connection *connection, void *stream,
                             void (*stream_free)(void *stream));
void connection_end_stream(struct connection *connection);

/* Ends the stream, if any, and closes once what is queued has been sent. */
void connection_close(struct connection *connection);
