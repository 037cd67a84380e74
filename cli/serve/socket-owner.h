/*
 * Finds out who is at the other end of a connection. TCP carries no credentials, so the kernel is
 * asked over netlink: the routing table says whether the peer's address is this host's, and
 * sock_diag(7) says which user owns the peer's socket.
 */
#pragma once

#include <sys/types.h>

/* They answer for the network namespace that they were made in, which must be the listener's. */
struct netlink_sockets {
	int route_fd;
	int diag_fd;
};

#define NETLINK_SOCKETS_EMPTY                 \
	{                                     \
		.route_fd = -1, .diag_fd = -1 \
	}

/* Opens those that systemd has not passed. Without them, every TCP peer is unknown. */
void netlink_sockets_open(struct netlink_sockets *sockets);
void netlink_sockets_deinit(struct netlink_sockets *sockets);

/*
 * The user who owns the other end of a connected socket. Fails with -EREMOTE if that end is known
 * to be on another host or in another network namespace. Any other error means that it is unknown.
 */
int socket_owner_find(const struct netlink_sockets *sockets, int fd, uid_t *ret);
