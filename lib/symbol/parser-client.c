#include "lib/symbol/parser-client.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define CALL_NS_MAX (10 * NS_PER_S)
/* For all calls together. It is less than a client of the daemon waits for a reply. */
#define TOTAL_NS_MAX (30 * NS_PER_S)

void parser_client_deinit(struct parser_client *client)
{
	if (client->pid == 0)
		return;
	/*
	 * End of file stops the parser too, in case kill() fails because the parser has changed its
	 * UID.
	 */
	closep(&client->fd);
	kill(client->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(client->pid, NULL, 0));
	client->pid = 0;
}

static int spawn_parser(struct parser_client *client)
{
	char *const arguments[] = { PARSER_NAME, NULL };
	char *const environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno();

	_cleanup_close_ int ours = ends[0];
	_cleanup_close_ int theirs = ends[1];
	pid_t pid = 0;
	int r = posix_spawn_file_actions_init(&actions);

	if (r != 0)
		return -r;
	r = posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO);
	if (r == 0)
		r = posix_spawn(&pid, "/proc/self/exe", &actions, NULL, arguments, environment);
	posix_spawn_file_actions_destroy(&actions);
	if (r != 0)
		return -r;
	client->pid = pid;
	client->fd = take_fd(&ours);
	return 0;
}

/* Sends or receives size bytes, for a direction of POLLOUT or POLLIN. */
static int transfer(const struct parser_client *client, void *bytes, size_t size, short direction,
                    uint64_t deadline_ns)
{
	for (uint8_t *at = bytes; size > 0;) {
		struct pollfd ready = { .fd = client->fd, .events = direction };
		const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

		if (now_ns >= deadline_ns)
			return -ETIMEDOUT;
		poll(&ready, 1, (int)((deadline_ns - now_ns) / NS_PER_MS) + 1);

		const ssize_t n = direction == POLLOUT
		                          ? send(client->fd, at, size, MSG_DONTWAIT | MSG_NOSIGNAL)
		                          : recv(client->fd, at, size, MSG_DONTWAIT);

		if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
			return -EPIPE;
		at += MAX(n, 0);
		size -= (size_t)MAX(n, 0);
	}
	return 0;
}

static int send_request(const struct parser_client *client, const struct parser_request *request,
                        const int fds[static PARSER_FILES_MAX])
{
	size_t count = 1;

	while (count < PARSER_FILES_MAX && fds[count] >= 0)
		count++;

	const size_t size = count * sizeof(*fds);
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(PARSER_FILES_MAX * sizeof(*fds))] = {};
	struct iovec part = { (void *)request, sizeof(*request) };
	const struct msghdr message = { .msg_iov = &part,
		                        .msg_iovlen = 1,
		                        .msg_control = control,
		                        .msg_controllen = CMSG_SPACE(size) };
	struct cmsghdr *rights = (struct cmsghdr *)control;

	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	rights->cmsg_len = CMSG_LEN(size);
	memcpy(CMSG_DATA(rights), fds, size);
	return sendmsg(client->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof(*request)
	               ? 0
	               : -EPIPE;
}

/* Returns 1 if the reply is an error message. */
static int receive_reply(const struct parser_client *client, struct buffer *reply,
                         uint64_t deadline_ns)
{
	struct parser_reply header = {};
	int r = transfer(client, &header, sizeof(header), POLLIN, deadline_ns);

	if (r < 0 || header.size > PARSER_REPLY_MAX)
		return r < 0 ? r : -EPIPE;
	buffer_clear(reply);

	char *room = buffer_room(reply, header.size);

	r = room ? transfer(client, room, header.size, POLLIN, deadline_ns) : -ENOMEM;
	if (r < 0)
		return r;
	buffer_commit(reply, room + header.size);
	return header.failed != 0;
}

/* Unless it is NULL, *to_close is closed as soon as the parser has its own copy. */
static int call_parser(struct parser_client *client, const struct parser_request *request,
                       const int fds[static PARSER_FILES_MAX], int *to_close,
                       const uint64_t *offsets, struct buffer *reply, struct pmud_error *error)
{
	if (client->spent_ns >= TOTAL_NS_MAX)
		return error_set(error, -ETIMEDOUT, "the 30 seconds for all files were used up");

	const uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
	const uint64_t deadline_ns = start_ns + MIN(CALL_NS_MAX, TOTAL_NS_MAX - client->spent_ns);
	int r = client->pid != 0 ? 0 : spawn_parser(client);

	if (r < 0)
		return error_set(error, -ECHILD, "the parser cannot be started: %s", strerror(-r));
	r = send_request(client, request, fds);
	if (to_close)
		closep(to_close);
	if (r >= 0)
		r = transfer(client, (void *)offsets, request->n_offsets * sizeof(*offsets),
		             POLLOUT, deadline_ns);
	if (r >= 0)
		r = receive_reply(client, reply, deadline_ns);
	client->spent_ns += clock_now_ns(CLOCK_MONOTONIC) - start_ns;
	if (r >= 0)
		return r == 0 ? 0 : error_set(error, -ENOEXEC, "%.200s", buffer_text(reply));

	parser_client_deinit(client);
	if (r == -ENOMEM)
		return error_oom(error);
	return error_set(error, r,
	                 r == -ETIMEDOUT ? "parsing took too long" : "the parser crashed");
}

int parser_client_call(struct parser_client *client, const struct parser_request *request, int fd,
                       int debug_fd, const uint64_t *offsets, struct buffer *reply,
                       struct pmud_error *error)
{
	return call_parser(client, request, (int[]){ fd, debug_fd, -1 }, NULL, offsets, reply,
	                   error);
}

int parser_client_call_with_files(struct parser_client *client,
                                  const struct parser_request *request,
                                  const int fds[static PARSER_FILES_MAX], const uint64_t *offsets,
                                  struct buffer *reply, struct pmud_error *error)
{
	return call_parser(client, request, fds, NULL, offsets, reply, error);
}

int parser_client_call_and_close(struct parser_client *client, const struct parser_request *request,
                                 int fd, struct buffer *reply)
{
	_cleanup_close_ int own = fd;

	return call_parser(client, request, (int[]){ own, -1, -1 }, &own, NULL, reply, NULL);
}
