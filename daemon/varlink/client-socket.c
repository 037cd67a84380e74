#include "daemon/varlink/client-socket.h"

#include "daemon/base/thread.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <sys/socket.h>

enum {
	READ_SIZE = 16 * 1024
};

/* The kernel limits how many descriptors a user has in flight, which also bounds this queue. */
struct socket_closer {
	pthread_mutex_t lock;
	int *fds;
	size_t count;
	bool has_thread;
	/* socket_closer_free() was called while the thread ran, so the thread frees the closer. */
	bool orphaned;
};

struct socket_closer *socket_closer_new(void)
{
	struct socket_closer *closer = malloc(sizeof(*closer));

	if (closer)
		*closer = (struct socket_closer){ .lock = PTHREAD_MUTEX_INITIALIZER };
	return closer;
}

/* It is unused when neither its owner nor its thread is left. */
static void unlock_and_free_if_unused(struct socket_closer *closer)
{
	const bool is_unused = closer->orphaned && !closer->has_thread;

	pthread_mutex_unlock(&closer->lock);
	if (is_unused) {
		free(closer->fds);
		free(closer);
	}
}

void socket_closer_free(struct socket_closer *closer)
{
	if (!closer)
		return;
	pthread_mutex_lock(&closer->lock);
	closer->orphaned = true;
	unlock_and_free_if_unused(closer);
}

static void *close_queued(void *userdata)
{
	struct socket_closer *closer = userdata;

	pthread_mutex_lock(&closer->lock);
	while (closer->count > 0) {
		const int fd = closer->fds[--closer->count];

		pthread_mutex_unlock(&closer->lock);
		close(fd);
		pthread_mutex_lock(&closer->lock);
	}
	closer->has_thread = false;
	unlock_and_free_if_unused(closer);
	return NULL;
}

/* If the thread cannot start, the socket stays in the queue, and the next call tries again. */
static void close_in_thread(struct socket_closer *closer, int fd)
{
	pthread_mutex_lock(&closer->lock);

	int *slot = ARRAY_APPEND(closer->fds, closer->count);

	if (slot)
		*slot = fd;
	if (slot && !closer->has_thread)
		closer->has_thread = thread_start(close_queued, closer) == 0;
	pthread_mutex_unlock(&closer->lock);
	if (!slot)
		close(fd);
}

void client_socket_prepare(int fd)
{
	/* A read would otherwise skip a byte sent with MSG_OOB, and close its descriptors. */
	setsockopt(fd, SOL_SOCKET, SO_OOBINLINE, &(int){ 1 }, sizeof(int));
}

/* A peek leaves the descriptors with their message, and reports them as MSG_CTRUNC. */
static ssize_t receive(int fd, char bytes[static READ_SIZE])
{
	struct iovec part = { bytes, READ_SIZE };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
	ssize_t n = recvmsg(fd, &message, MSG_PEEK | MSG_DONTWAIT);

	if (n > 0 && (message.msg_flags & MSG_CTRUNC))
		return -EPROTO;
	if (n > 0)
		n = recv(fd, bytes, (size_t)n, MSG_DONTWAIT);
	return n < 0 ? error_errno() : n;
}

int client_socket_read(int fd, struct evbuffer *input)
{
	char bytes[READ_SIZE];
	const ssize_t n = receive(fd, bytes);

	return n > 0 && evbuffer_add(input, bytes, (size_t)n) < 0 ? -ENOMEM : (int)n;
}

void client_socket_close(int fd, struct socket_closer *closer)
{
	char bytes[READ_SIZE];
	ssize_t n = 0;

	/*
	 * The client sees the end at once, and can send nothing more while the unread messages are
	 * checked for descriptors.
	 */
	shutdown(fd, SHUT_RDWR);
	while ((n = receive(fd, bytes)) > 0 || n == -ECONNRESET)
		continue;
	if (n == -EPROTO)
		close_in_thread(closer, fd);
	else
		close(fd);
}
