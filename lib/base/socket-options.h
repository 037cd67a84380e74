/* Socket options that are newer than Debian 12's headers. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/socket.h>

/*
 * Added in Linux 6.5 and 6.16. These numbers are not valid on PA-RISC and SPARC, which number the
 * options differently.
 */
#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif
#ifndef SO_PASSRIGHTS
#define SO_PASSRIGHTS 83
#endif

/* Whether the kernel supports SO_PEERPIDFD. The socket must not be connected or listening. */
static inline bool kernel_has_peer_pidfd(int socket_fd)
{
	int pidfd = -1;

	return getsockopt(socket_fd, SOL_SOCKET, SO_PEERPIDFD, &pidfd,
	                  &(socklen_t){ sizeof(pidfd) }) == 0 ||
	       errno != ENOPROTOOPT;
}
