/*
 * Finds out who is at the other end of a connection. TCP carries no credentials, so the kernel is
 * asked over netlink: the routing table says whether the peer's address is this host's, and
 * sock_diag(7) says which user owns the peer's socket.
 */
#pragma once

#include <sys/types.h>

/*
 * A netlink socket describes the network namespace in which it was created, so these must come from
 * the namespace of the listening socket. Each is -1 until it is open.
 */
struct netlink_sockets {
	int route_fd;
	int diag_fd;
};

/* Opens the sockets that systemd has not passed. If that fails, every TCP peer is unknown. */
void socket_owner_open_netlink(struct netlink_sockets *sockets);
void socket_owner_close_netlink(struct netlink_sockets *sockets);

/*
 * Finds the user who owns the other end of a connected socket. Fails with -EREMOTE if that end is
 * on another host or in another network namespace. Any other error means that the owner is unknown.
 */
int socket_owner_find(const struct netlink_sockets *sockets, int fd, uid_t *ret);
