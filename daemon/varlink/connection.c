#include "daemon/varlink/connection.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"

#include <poll.h>
#include <sys/socket.h>

enum {
	SOCKET_BUFFER_SIZE = 512 * 1024
};

#define HANG_UP_POLL_NS (500 * NS_PER_MS)

DEFINE_CLEANUP(struct connection *, connection_free)

size_t connection_queued(const struct connection *connection)
{
	return evbuffer_get_length(connection->output);
}

bool connection_is_dropped_before(const struct connection *a, const struct connection *b)
{
	if (a->peer.level != b->peer.level)
		return a->peer.level < b->peer.level;
	return a->progress_ns < b->progress_ns;
}

/*
 * on_process() may free the connection, so it runs only from the event loop, and is never called
 * directly.
 */
static void schedule_processing(struct connection *connection)
{
	if (!evtimer_pending(connection->process_event, NULL))
		loop_schedule(connection->process_event, 0);
}

static void end_output(struct connection *connection)
{
	connection->output_ended = true;
	evbuffer_drain(connection->output, connection_queued(connection));
}

static void end_input(struct connection *connection)
{
	connection->input_ended = true;
	evbuffer_drain(connection->input, evbuffer_get_length(connection->input));
}

static void flush(struct connection *connection)
{
	int n = 0;

	if (connection_queued(connection) > 0)
		n = evbuffer_write(connection->output, connection->fd);
	if (n > 0)
		connection->progress_ns = clock_now_ns(CLOCK_MONOTONIC);
	else if (n < 0 && errno != EAGAIN && errno != EINTR)
		end_output(connection);

	if (connection_queued(connection) > 0 && event_add(connection->write_event, NULL) < 0)
		end_output(connection);
	if (connection_queued(connection) == 0)
		schedule_processing(connection);
}

static void on_writable(evutil_socket_t fd, short what, void *userdata)
{
	flush(userdata);
}

/* Queues all but the first skip bytes. Room is made first, so that all or nothing is queued. */
static int enqueue(struct connection *connection, const struct iovec *parts, size_t count,
                   size_t skip, size_t length)
{
	struct evbuffer_iovec room;

	if (evbuffer_reserve_space(connection->output, (ev_ssize_t)(length - skip), &room, 1) < 1)
		return -ENOMEM;
	room.iov_len = length - skip;

	char *end = room.iov_base;

	for (size_t i = 0; i < count; i++) {
		const size_t skipped = MIN(skip, parts[i].iov_len);

		if (skipped < parts[i].iov_len)
			end = mempcpy(end, (const char *)parts[i].iov_base + skipped,
			              parts[i].iov_len - skipped);
		skip -= skipped;
	}
	return evbuffer_commit_space(connection->output, &room, 1) < 0 ? -ENOMEM : 0;
}

/* After a failure it writes no more, since that would follow half a message. */
static int send_blocking(struct connection *connection, const struct iovec *parts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (size_t sent = 0; sent < parts[i].iov_len && !connection->output_ended;) {
			const ssize_t n =
				write(connection->fd, (const char *)parts[i].iov_base + sent,
			              parts[i].iov_len - sent);

			connection->output_ended = n < 0 && errno != EINTR;
			sent += (size_t)MAX(n, 0);
		}
	}
	return connection->output_ended ? -EPIPE : 0;
}

int connection_send(struct connection *connection, const struct iovec *parts, size_t count,
                    bool urgent)
{
	if (connection->blocking)
		return send_blocking(connection, parts, count);

	const size_t queued = connection_queued(connection);
	size_t length = 0;
	size_t sent = 0;

	if (connection->output_ended)
		return 0;
	for (size_t i = 0; i < count; i++)
		length += parts[i].iov_len;
	if (!urgent && length > connection->owner->room(connection->owner->userdata, connection))
		return -ENOBUFS;

	/* Most replies fit in the socket, and need not be copied to the output queue. */
	if (queued == 0) {
		const ssize_t n = writev(connection->fd, parts, (int)count);

		sent = (size_t)MAX(n, 0);
		connection->progress_ns = clock_now_ns(CLOCK_MONOTONIC);
	}
	if (sent == length)
		return 0;
	if (enqueue(connection, parts, count, sent, length) < 0)
		return -ENOMEM;

	flush(connection);
	if (connection_queued(connection) > 0)
		connection->owner->backed_up(connection->owner->userdata, connection);
	return 0;
}

int connection_hold(struct connection *connection, size_t size)
{
	const struct connection_owner *owner = connection->owner;

	connection->held = 0;
	if (size == 0)
		return 0;
	if (size > owner->room(owner->userdata, connection))
		return -ENOBUFS;
	connection->held = size;
	owner->backed_up(owner->userdata, connection);
	return 0;
}

void connection_begin_stream(struct connection *connection, void *stream,
                             void (*stream_free)(void *stream))
{
	connection->stream = stream;
	connection->stream_free = stream_free;
	connection->stream_resume = NULL;
}

void connection_end_stream(struct connection *connection, int result)
{
	if (result < 0)
		end_input(connection);
	if (connection->stream)
		connection->stream_free(TAKE(connection->stream));
	schedule_processing(connection);
}

/* Returns whether there was a message to handle. */
static bool handle_message(struct connection *connection)
{
	const struct connection_owner *owner = connection->owner;
	const ev_ssize_t end = evbuffer_search(connection->input, "", 1, NULL).pos;
	const size_t length = end < 0 ? evbuffer_get_length(connection->input) : (size_t)end;

	if (length > CONNECTION_REQUEST_MAX) {
		owner->oversized(owner->userdata, connection);
		end_input(connection);
		return true;
	}
	if (end < 0)
		return false;

	const char *text = (const char *)evbuffer_pullup(connection->input, end + 1);

	if (!text || owner->message(owner->userdata, connection, text, length) < 0)
		end_input(connection);
	else
		evbuffer_drain(connection->input, length + 1);
	return true;
}

/* A client that has only shut down its writing side still wants its replies. */
static bool has_hung_up(const struct connection *connection)
{
	struct pollfd state = { .fd = connection->fd };

	return poll(&state, 1, 0) > 0 && (state.revents & (POLLHUP | POLLERR));
}

static void on_process(evutil_socket_t fd, short what, void *userdata)
{
	struct connection *connection = userdata;

	if (connection->stream &&
	    (connection->output_ended || (connection->input_ended && has_hung_up(connection)))) {
		end_output(connection);
		connection_end_stream(connection, 0);
	}

	if (connection->stream && connection->stream_resume && connection_queued(connection) == 0)
		connection->stream_resume(connection->stream);

	if (!connection->stream && connection_queued(connection) == 0) {
		if (handle_message(connection)) {
			if (connection->stream || connection->input_ended ||
			    evbuffer_get_length(connection->input) > 0)
				schedule_processing(connection);
		} else if (connection->input_ended) {
			connection->owner->finished(connection->owner->userdata, connection);
			return;
		}
	}

	/*
	 * After a half-close no event signals the full close, and a stream may never write again,
	 * so this polls for it.
	 */
	if (connection->stream && connection->input_ended)
		loop_schedule(connection->hang_up_event, HANG_UP_POLL_NS);

	if (connection->input_ended ||
	    evbuffer_get_length(connection->input) > CONNECTION_REQUEST_MAX)
		event_del(connection->read_event);
	else if (event_add(connection->read_event, NULL) < 0)
		connection_end_stream(connection, -ENOMEM);
}

static void on_readable(evutil_socket_t fd, short what, void *userdata)
{
	struct connection *connection = userdata;
	const int n = client_socket_read(fd, connection->input);

	if (n == 0 || (n < 0 && n != -EAGAIN && n != -EINTR))
		connection->input_ended = true;
	connection->received_ns = clock_now_ns(CLOCK_MONOTONIC);

	/*
	 * This runs in the same turn of the loop, but after every client that is ready has been
	 * read, so that equal calls can share one answer.
	 */
	event_active(connection->process_event, EV_TIMEOUT, 0);
}

int connection_new(struct event_base *base, int fd, const struct connection_owner *owner,
                   struct connection **ret)
{
	_cleanup_(connection_freep) struct connection *connection = malloc(sizeof(*connection));

	client_socket_prepare(fd);
	if (!connection) {
		client_socket_close(fd, owner->closer);
		return -ENOMEM;
	}
	*connection = (struct connection){
		.owner = owner,
		.fd = fd,
		.input = evbuffer_new(),
		.output = evbuffer_new(),
		.read_event = loop_add(base, fd, EV_READ | EV_PERSIST, 0, on_readable, connection),
		.write_event = event_new(base, fd, EV_WRITE, on_writable, connection),
		.process_event = evtimer_new(base, on_process, connection),
		.hang_up_event = evtimer_new(base, on_process, connection),
	};
	if (!connection->input || !connection->output || !connection->read_event ||
	    !connection->write_event || !connection->process_event || !connection->hang_up_event)
		return -ENOMEM;

	/* As far as net.core.wmem_max allows, a large reply then leaves without a wait. */
	setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ SOCKET_BUFFER_SIZE }, sizeof(int));
	*ret = TAKE(connection);
	return 0;
}

void connection_free(struct connection *connection)
{
	if (!connection)
		return;
	if (connection->stream)
		connection->stream_free(connection->stream);
	loop_remove(connection->read_event);
	loop_remove(connection->write_event);
	loop_remove(connection->process_event);
	loop_remove(connection->hang_up_event);
	if (connection->input)
		evbuffer_free(connection->input);
	if (connection->output)
		evbuffer_free(connection->output);

	/* systemd may keep a copy of such a socket through a restart, so do not shut it down. */
	if (connection->peer.level == ACCESS_CONTROL)
		close(connection->fd);
	else
		client_socket_close(connection->fd, connection->owner->closer);
	if (connection->access)
		connection->owner->access_ops->free(connection->access);
	peer_deinit(&connection->peer);
	free(connection);
}
