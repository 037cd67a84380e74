#include "cli/serve/socket-owner.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

enum {
	/* The attributes that follow a reply's fixed part are not needed, and may be cut off. */
	REPLY_SIZE = 256
};

/* One end of a TCP connection, in network byte order. */
struct tcp_endpoint {
	uint8_t family;
	uint8_t address_size;
	uint16_t port;
	uint32_t address[4];
	/* The interface of a link-local address, or 0. */
	uint32_t scope_id;
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* An IPv4 peer of an IPv6 socket is looked up by its IPv4 address. */
static struct tcp_endpoint endpoint_of(const union socket_address *address)
{
	const struct sockaddr_in6 *in6 = &address->in6;
	struct tcp_endpoint endpoint = { .family = AF_INET,
		                         .address_size = sizeof(struct in_addr) };

	if (address->any.sa_family == AF_INET) {
		endpoint.port = address->in.sin_port;
		endpoint.address[0] = address->in.sin_addr.s_addr;
	} else if (IN6_IS_ADDR_V4MAPPED(&in6->sin6_addr)) {
		endpoint.port = in6->sin6_port;
		endpoint.address[0] = in6->sin6_addr.s6_addr32[3];
	} else {
		endpoint = (struct tcp_endpoint){ .family = AF_INET6,
			                          .address_size = sizeof(struct in6_addr),
			                          .port = in6->sin6_port,
			                          .scope_id = in6->sin6_scope_id };
		memcpy(endpoint.address, &in6->sin6_addr, sizeof(in6->sin6_addr));
	}
	return endpoint;
}

/*
 * Sends a request and copies the fixed part of the reply. The kernel queues the reply during
 * send().
 */
static int netlink_call(int fd, const struct nlmsghdr *request, void *ret, size_t size)
{
	union {
		struct nlmsghdr header;
		char bytes[REPLY_SIZE];
	} reply = {};

	/* A socket from systemd may still hold a reply to an earlier exporter. */
	while (recv(fd, NULL, 0, MSG_DONTWAIT) >= 0)
		continue;
	if (send(fd, request, request->nlmsg_len, MSG_DONTWAIT) < 0)
		return error_errno();

	const ssize_t n = recv(fd, &reply, sizeof(reply), MSG_DONTWAIT);

	if (n < 0)
		return error_errno();
	if (reply.header.nlmsg_type == NLMSG_ERROR) {
		const struct nlmsgerr *failure = NLMSG_DATA(&reply.header);

		return failure->error < 0 ? failure->error : -EBADMSG;
	}
	if ((size_t)n < NLMSG_LENGTH(size))
		return -EBADMSG;
	memcpy(ret, NLMSG_DATA(&reply.header), size);
	return 0;
}

/* Returns 1 if packets to that address leave this host, and 0 if they do not. */
static int is_remote(int route_fd, const struct tcp_endpoint *peer)
{
	struct {
		struct nlmsghdr header;
		struct rtmsg route;
		struct rtattr interface_header;
		uint32_t interface;
		struct rtattr address_header;
		uint32_t address[4];
	} request = {
		.header = { .nlmsg_len = (uint32_t)(sizeof(request) - sizeof(request.address)) +
		                         peer->address_size,
		            .nlmsg_type = RTM_GETROUTE,
		            .nlmsg_flags = NLM_F_REQUEST },
		.route.rtm_family = peer->family,
		.interface_header = { RTA_LENGTH(sizeof(uint32_t)), RTA_OIF },
		.interface = peer->scope_id,
		.address_header = { (uint16_t)RTA_LENGTH(peer->address_size), RTA_DST },
	};
	struct rtmsg route = {};

	memcpy(request.address, peer->address, sizeof(request.address));

	const int r = netlink_call(route_fd, &request.header, &route, sizeof(route));

	return r < 0 ? r : route.rtm_type == RTN_UNICAST;
}

static int find_tcp_owner(int diag_fd, const struct tcp_endpoint *local,
                          const struct tcp_endpoint *peer, uid_t *ret)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 socket;
	} request = {
		.header = { .nlmsg_len = sizeof(request),
		            .nlmsg_type = SOCK_DIAG_BY_FAMILY,
		            .nlmsg_flags = NLM_F_REQUEST },
		.socket = { .sdiag_family = peer->family,
		            .sdiag_protocol = IPPROTO_TCP,
		            .id = { .idiag_sport = peer->port,
		                    .idiag_dport = local->port,
		                    .idiag_if = peer->scope_id,
		                    .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } },
	};
	struct inet_diag_msg found = {};

	memcpy(request.socket.id.idiag_src, peer->address, sizeof(peer->address));
	memcpy(request.socket.id.idiag_dst, local->address, sizeof(local->address));

	const int r = netlink_call(diag_fd, &request.header, &found, sizeof(found));

	if (r < 0)
		return r;

	/*
	 * If the connection no longer exists, the kernel returns whichever socket listens on the
	 * peer's port. A socket that its owner has closed has no inode, and may be reported as
	 * root's. Neither identifies the caller.
	 */
	if (found.id.idiag_dport != local->port || found.idiag_inode == 0)
		return -ENOENT;
	*ret = found.idiag_uid;
	return 0;
}

static int find_unix_owner(int fd, uid_t *ret)
{
	struct ucred peer;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0)
		return error_errno();
	*ret = peer.uid;
	return 0;
}

int socket_owner_find(const struct netlink_sockets *sockets, int fd, uid_t *ret)
{
	union socket_address local_address = {};
	union socket_address peer_address = {};

	if (getsockname(fd, &local_address.any, &(socklen_t){ sizeof(local_address) }) < 0 ||
	    getpeername(fd, &peer_address.any, &(socklen_t){ sizeof(peer_address) }) < 0)
		return error_errno();
	if (local_address.any.sa_family == AF_UNIX)
		return find_unix_owner(fd, ret);
	if (local_address.any.sa_family != AF_INET && local_address.any.sa_family != AF_INET6)
		return -EAFNOSUPPORT;

	const struct tcp_endpoint local = endpoint_of(&local_address);
	const struct tcp_endpoint peer = endpoint_of(&peer_address);
	const int r = is_remote(sockets->route_fd, &peer);

	if (r != 0)
		return r < 0 ? r : -EREMOTE;
	return find_tcp_owner(sockets->diag_fd, &local, &peer, ret);
}

void socket_owner_open_netlink(struct netlink_sockets *sockets)
{
	if (sockets->route_fd < 0)
		sockets->route_fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (sockets->diag_fd < 0)
		sockets->diag_fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

void socket_owner_close_netlink(struct netlink_sockets *sockets)
{
	closep(&sockets->route_fd);
	closep(&sockets->diag_fd);
}
