#include "daemon/sample/protocol/reader-socket.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <string.h>
#include <sys/socket.h>

#define CONTROL_SIZE CMSG_SPACE(READER_FDS * sizeof(int))

uint32_t reader_fds_mask(const int fds[static READER_FDS])
{
	uint32_t mask = 0;

	for (uint32_t i = 0; i < READER_FDS; i++)
		mask |= (uint32_t)(fds[i] >= 0) << i;
	return mask;
}

void reader_fds_close(int fds[static READER_FDS])
{
	for (size_t i = 0; i < READER_FDS; i++)
		closep(&fds[i]);
}

void reader_fds_place(int fds[static READER_FDS], uint32_t mask)
{
	if (mask == 1U << READER_FD_FILE)
		fds[READER_FD_FILE] = take_fd(&fds[0]);
}

ssize_t reader_socket_send(int socket, const struct iovec *parts, size_t n_parts,
                           const int fds[static READER_FDS], int flags)
{
	_Alignas(struct cmsghdr) char control[CONTROL_SIZE] = {};
	struct cmsghdr *rights = (struct cmsghdr *)control;
	struct msghdr message = { .msg_iov = (struct iovec *)parts, .msg_iovlen = n_parts };
	size_t size = 0;

	for (size_t i = 0; i < READER_FDS; i++) {
		if (fds[i] < 0)
			continue;
		memcpy(CMSG_DATA(rights) + size, &fds[i], sizeof(int));
		size += sizeof(int);
	}
	if (size > 0) {
		rights->cmsg_level = SOL_SOCKET;
		rights->cmsg_type = SCM_RIGHTS;
		rights->cmsg_len = CMSG_LEN(size);
		message.msg_control = control;
		message.msg_controllen = CMSG_SPACE(size);
	}

	const ssize_t n = TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL));

	return n < 0 ? error_errno() : n;
}

ssize_t reader_socket_receive(int socket, void *bytes, size_t size, int ret_fds[static READER_FDS],
                              int flags)
{
	_Alignas(struct cmsghdr) char control[CONTROL_SIZE] = {};
	struct iovec part = { bytes, size };
	struct msghdr message = { .msg_iov = &part,
		                  .msg_iovlen = 1,
		                  .msg_control = control,
		                  .msg_controllen = sizeof(control) };
	const ssize_t n = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));

	if (n < 0)
		return error_errno();

	const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

	if (rights)
		memcpy(ret_fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
	return n;
}
