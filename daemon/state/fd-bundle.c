#include "daemon/state/fd-bundle.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <string.h>
#include <sys/socket.h>

enum {
	/* SCM_MAX_FD in the kernel. */
	FDS_PER_MESSAGE = 253,
	/* More than the kernel charges to a socket's buffer for one message. */
	MESSAGE_SIZE = 1024,
};

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(FDS_PER_MESSAGE * sizeof(int))];
};

static int send_batch(int socket_fd, const int *fds, size_t count)
{
	union control control = {};
	struct iovec byte = { "", 1 };
	const struct msghdr message = { .msg_iov = &byte,
		                        .msg_iovlen = 1,
		                        .msg_control = &control,
		                        .msg_controllen = CMSG_SPACE(count * sizeof(int)) };

	control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
	return sendmsg(socket_fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? error_errno() : 0;
}

int fd_bundle_new(const int *fds, size_t count)
{
	int batch[FDS_PER_MESSAGE];
	size_t n_batched = 0;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return error_errno();

	_cleanup_close_ int bundle_fd = pair[0];
	_cleanup_close_ int sender_fd = pair[1];
	const int size = (int)(count / FDS_PER_MESSAGE + 1) * MESSAGE_SIZE;

	setsockopt(sender_fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	for (size_t i = 0; i < count; i++) {
		if (fds[i] >= 0)
			batch[n_batched++] = fds[i];
		if (n_batched == 0 || (n_batched < FDS_PER_MESSAGE && i + 1 < count))
			continue;

		const int r = send_batch(sender_fd, batch, n_batched);

		if (r < 0)
			return r;
		n_batched = 0;
	}
	return take_fd(&bundle_fd);
}

/* Returns 1 if there was another message. */
static int copy_batch(int bundle_fd, int **fds, size_t *count)
{
	union control control = {};
	char byte = 0;
	struct iovec part = { &byte, 1 };
	struct msghdr message = { .msg_iov = &part,
		                  .msg_iovlen = 1,
		                  .msg_control = &control,
		                  .msg_controllen = sizeof(control) };
	const ssize_t n = recvmsg(bundle_fd, &message, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (n <= 0)
		return n == 0 || errno == EAGAIN ? 0 : error_errno();

	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	const size_t n_fds = header ? (header->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
	int r = message.msg_flags & MSG_CTRUNC ? -EMFILE : 1;

	for (size_t i = 0; i < n_fds; i++) {
		int *slot = ARRAY_APPEND(*fds, *count);
		int fd = -1;

		memcpy(&fd, CMSG_DATA(header) + i * sizeof(int), sizeof(int));
		if (slot) {
			*slot = fd;
		} else {
			close(fd);
			r = -ENOMEM;
		}
	}
	return r;
}

int fd_bundle_copy(int bundle_fd, int **fds, size_t *count)
{
	int r = 1;

	/* With an offset, each peek goes on from where the last one ended. */
	if (setsockopt(bundle_fd, SOL_SOCKET, SO_PEEK_OFF, &(int){ 0 }, sizeof(int)) < 0)
		return error_errno();
	while (r > 0)
		r = copy_batch(bundle_fd, fds, count);
	return r;
}
