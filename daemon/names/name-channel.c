#include "daemon/names/name-channel.h"

#include "daemon/base/log.h"
#include "daemon/base/self-exec.h"
#include "lib/base/array.h"
#include "lib/base/capability.h"
#include "lib/base/cleanup.h"
#include "lib/base/loop.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
	/* So that the event loop gets its turn. */
	ANSWERS_AT_ONCE_MAX = 1024
};

static bool reap(struct name_channel *channel)
{
	if (channel->pid > 0 && waitpid(channel->pid, NULL, WNOHANG) != 0)
		channel->pid = 0;
	return channel->pid == 0;
}

bool name_channel_stop(struct name_channel *channel)
{
	if (channel->pid > 0)
		kill(channel->pid, SIGKILL);
	loop_remove(TAKE(channel->readable));
	loop_remove(TAKE(channel->writable));
	closep(&channel->fd);
	buffer_deinit(&channel->queue);
	channel->queue = (struct buffer){};
	channel->sent_size = 0;
	channel->has_failed = false;
	return reap(channel);
}

static void fail(struct name_channel *channel)
{
	name_channel_stop(channel);
	channel->has_failed = true;
}

static void receive_answers(struct name_channel *channel)
{
	struct name_answer answer;

	for (size_t i = 0; channel->fd >= 0 && i < ANSWERS_AT_ONCE_MAX; i++) {
		const ssize_t n = recv(channel->fd, &answer, sizeof(answer), MSG_DONTWAIT);

		if (n < 0 && errno == EAGAIN)
			break;
		if (n != sizeof(answer)) {
			log_warning(
				"the reader of containers' names has ended; another will start");
			fail(channel);
			break;
		}
		for (size_t which = 0; which < N_CONTAINER_NAMES; which++)
			answer.names[which][CONTAINER_NAME_MAX] = '\0';
		answer.problem[sizeof(answer.problem) - 1] = '\0';
		channel->on_answer(channel->userdata, &answer);
	}
	channel->on_idle(channel->userdata);
}

static void on_readable(evutil_socket_t fd, short what, void *userdata)
{
	receive_answers(userdata);
}

static void on_writable(evutil_socket_t fd, short what, void *userdata);

static bool start_reader(struct name_channel *channel)
{
	static const uint32_t capabilities[] = { CAP_DAC_READ_SEARCH, CAP_DAC_OVERRIDE };
	static const struct self_exec program = {
		.name = NAME_READER_NAME,
		.socket_type = SOCK_SEQPACKET,
		.socket_fd = STDIN_FILENO,
		.capabilities = capabilities,
		.n_capabilities = ARRAY_SIZE(capabilities),
	};

	/* One that is stuck in a file system cannot be killed, and the next would stick too. */
	if (!reap(channel))
		return false;

	const pid_t pid = self_exec_start(&program, &channel->fd);

	if (pid < 0) {
		log_warning("cannot start the reader of containers' names: %s", strerror(-pid));
		return false;
	}
	channel->pid = pid;
	channel->readable =
		loop_add(channel->base, channel->fd, EV_READ | EV_PERSIST, 0, on_readable, channel);
	channel->writable = event_new(channel->base, channel->fd, EV_WRITE, on_writable, channel);
	return channel->readable && channel->writable;
}

static void send_queue(struct name_channel *channel)
{
	struct buffer *queue = &channel->queue;

	if (queue->failed || (queue->length > 0 && channel->fd < 0 && !start_reader(channel))) {
		fail(channel);
		return;
	}
	for (; channel->sent_size < queue->length;
	     channel->sent_size += sizeof(struct name_request)) {
		if (send(channel->fd, queue->data + channel->sent_size, sizeof(struct name_request),
		         MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
			continue;
		if (errno != EAGAIN || event_add(channel->writable, NULL) < 0)
			fail(channel);
		return;
	}
	buffer_clear(queue);
	channel->sent_size = 0;
}

static void on_writable(evutil_socket_t fd, short what, void *userdata)
{
	send_queue(userdata);
}

void name_channel_request(struct name_channel *channel, uint64_t token, enum name_request_type type,
                          const char *id)
{
	struct name_request request;

	if (channel->has_failed)
		return;
	memset(&request, 0, sizeof(request));
	request.token = token;
	request.type = type;
	snprintf(request.id, sizeof(request.id), "%s", id);
	buffer_append(&channel->queue, (const char *)&request, sizeof(request));
	event_active(channel->sender, EV_WRITE, 0);
}

bool name_channel_wait(struct name_channel *channel, uint64_t timeout_ns)
{
	send_queue(channel);

	struct pollfd reader = { .fd = channel->fd,
		                 .events = channel->queue.length > 0 ? POLLIN | POLLOUT : POLLIN };

	if (channel->fd < 0 || poll(&reader, 1, (int)(timeout_ns / NS_PER_MS)) <= 0)
		return false;
	receive_answers(channel);
	return true;
}

int name_channel_init(struct name_channel *channel, struct event_base *base)
{
	channel->base = base;
	channel->fd = -1;
	channel->sender = event_new(base, -1, 0, on_writable, channel);
	return channel->sender ? 0 : -ENOMEM;
}

void name_channel_deinit(struct name_channel *channel)
{
	name_channel_stop(channel);
	loop_remove(TAKE(channel->sender));
}
