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

#define JOB_NS_MAX (10 * NS_PER_S)
/* Less than a client of the daemon waits for a reply. */
#define ALL_NS_MAX (30 * NS_PER_S)

void parser_client_deinit(struct parser_client *child)
{
	if (child->pid == 0)
		return;
	/* It ends at that by itself, should it be another user's by now and not take the signal. */
	closep(&child->fd);
	kill(child->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
	child->pid = 0;
}

static int start(struct parser_client *child)
{
	char *const arguments[] = { HELPER_NAME, NULL };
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
	child->pid = pid;
	child->fd = take_fd(&ours);
	return 0;
}

static int transfer(const struct parser_client *child, void *bytes, size_t size, short direction,
                    uint64_t deadline_ns)
{
	for (uint8_t *at = bytes; size > 0;) {
		struct pollfd ready = { .fd = child->fd, .events = direction };
		const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

		if (now_ns >= deadline_ns)
			return -ETIMEDOUT;
		poll(&ready, 1, (int)((deadline_ns - now_ns) / NS_PER_MS) + 1);

		const ssize_t n = direction == POLLOUT
		                          ? send(child->fd, at, size, MSG_DONTWAIT | MSG_NOSIGNAL)
		                          : recv(child->fd, at, size, MSG_DONTWAIT);

		if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
			return -EPIPE;
		at += MAX(n, 0);
		size -= (size_t)MAX(n, 0);
	}
	return 0;
}

static int send_request(const struct parser_client *child, const struct parser_request *request,
                        int fd, int debug_fd)
{
	const int fds[HELPER_FILES_MAX] = { fd, debug_fd };
	const size_t size = debug_fd >= 0 ? sizeof(fds) : sizeof(fd);
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fds))] = {};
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
	return sendmsg(child->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof(*request)
	               ? 0
	               : -EPIPE;
}

/* 1 if the reply is a reason for failure. */
static int receive_reply(const struct parser_client *child, struct buffer *reply,
                         uint64_t deadline_ns)
{
	struct helper_reply header = {};
	int r = transfer(child, &header, sizeof(header), POLLIN, deadline_ns);

	if (r < 0 || header.size > HELPER_REPLY_MAX)
		return r < 0 ? r : -EPIPE;
	buffer_clear(reply);

	char *room = buffer_room(reply, header.size);

	r = room ? transfer(child, room, header.size, POLLIN, deadline_ns) : -ENOMEM;
	if (r < 0)
		return r;
	buffer_commit(reply, room + header.size);
	return header.failed != 0;
}

/* With close_early, the descriptor is closed as soon as the helper has its own. */
static int ask(struct parser_client *child, const struct parser_request *request, int *fd,
               bool close_early, int debug_fd, const uint64_t *offsets, struct buffer *reply,
               struct pmud_error *error)
{
	if (child->spent_ns >= ALL_NS_MAX)
		return error_set(error, -ETIMEDOUT, "the 30 seconds for all files were used up");

	const uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
	const uint64_t deadline_ns = start_ns + MIN(JOB_NS_MAX, ALL_NS_MAX - child->spent_ns);
	int r = child->pid != 0 ? 0 : start(child);

	if (r < 0)
		return error_set(error, -ECHILD, "the parser cannot be started: %s", strerror(-r));
	r = send_request(child, request, *fd, debug_fd);
	if (close_early)
		closep(fd);
	if (r >= 0)
		r = transfer(child, (void *)offsets, request->n_offsets * sizeof(*offsets), POLLOUT,
		             deadline_ns);
	if (r >= 0)
		r = receive_reply(child, reply, deadline_ns);
	child->spent_ns += clock_now_ns(CLOCK_MONOTONIC) - start_ns;
	if (r >= 0)
		return r == 0 ? 0 : error_set(error, -ENOEXEC, "%.200s", buffer_text(reply));

	parser_client_deinit(child);
	if (r == -ENOMEM)
		return error_oom(error);
	return error_set(error, r,
	                 r == -ETIMEDOUT ? "parsing took too long" : "the parser crashed");
}

int parser_client_call(struct parser_client *child, const struct parser_request *request, int fd,
                       int debug_fd, const uint64_t *offsets, struct buffer *reply,
                       struct pmud_error *error)
{
	return ask(child, request, &fd, false, debug_fd, offsets, reply, error);
}

int parser_client_call_and_close(struct parser_client *child, const struct parser_request *request,
                                 int fd, struct buffer *reply)
{
	_cleanup_close_ int own = fd;

	return ask(child, request, &own, true, -1, NULL, reply, NULL);
}
