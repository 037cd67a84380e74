#include "cli/serve/listeners.h"

#include "cli/common/output.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <event2/event.h>
#include <event2/listener.h>
#include <linux/netlink.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/param.h>
#include <systemd/sd-daemon.h>

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static void print_address(int fd)
{
	struct sockaddr_storage address = {};
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST];
	char port[NI_MAXSERV];

	if (getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
	    address.ss_family == AF_UNIX ||
	    getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
	                NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return;
	output_message("serving http://%s%s%s:%s/metrics", address.ss_family == AF_INET6 ? "[" : "",
	               host, address.ss_family == AF_INET6 ? "]" : "", port);
}

static void resume_accepting(evutil_socket_t fd, short what, void *listener)
{
	evconnlistener_enable(listener);
}

/*
 * Without a free descriptor the connection stays in the backlog, and libevent would spin on it. So
 * accepting pauses.
 */
static void on_accept_error(struct evconnlistener *listener, void *http)
{
	static const struct timeval pause = { .tv_usec = 100000 };
	static int last_logged;
	const int cause = errno;

	if (cause != last_logged)
		output_message("cannot accept a connection: %s%s", strerror(cause),
		               cause == EMFILE ? "; raise LimitNOFILE=" : "");
	last_logged = cause;
	if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting,
	                    listener, &pause) == 0)
		evconnlistener_disable(listener);
}

static int add_listener(struct evhttp *http, int fd, struct pmud_error *error)
{
	const int on = 1;

	/* Connections inherit this. Without it, the end of a response would wait for an ACK. */
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));

	struct evhttp_bound_socket *bound = evutil_make_socket_nonblocking(fd) == 0
	                                            ? evhttp_accept_socket_with_handle(http, fd)
	                                            : NULL;

	if (!bound)
		return error_set(error, -EIO, "cannot accept connections: %m");
	evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), on_accept_error);
	print_address(fd);
	return 0;
}

/*
 * Does what sd_listen_fds() does. libsystemd and its dependencies would add 0.8 MB to every run of
 * pmuctl.
 */
static int count_listen_fds(void)
{
	uint64_t pid = 0;
	uint64_t count = 0;

	if (text_to_u64(getenv("LISTEN_PID") ?: "", 10, &pid) < 0 || pid != (uint64_t)getpid() ||
	    text_to_u64(getenv("LISTEN_FDS") ?: "", 10, &count) < 0)
		return 0;
	return (int)MIN(count, INT16_MAX);
}

static int socket_option(int fd, int option)
{
	int value = 0;
	socklen_t size = sizeof(value);

	return getsockopt(fd, SOL_SOCKET, option, &value, &size) < 0 ? -1 : value;
}

static int add_listen_fd(struct evhttp *http, int fd, struct netlink_sockets *netlink,
                         struct pmud_error *error)
{
	const bool is_netlink = socket_option(fd, SO_DOMAIN) == AF_NETLINK;

	if (is_netlink && socket_option(fd, SO_PROTOCOL) == NETLINK_ROUTE)
		netlink->route_fd = fd;
	else if (is_netlink && socket_option(fd, SO_PROTOCOL) == NETLINK_SOCK_DIAG)
		netlink->diag_fd = fd;
	else if (socket_option(fd, SO_TYPE) == SOCK_STREAM && socket_option(fd, SO_ACCEPTCONN) > 0)
		return add_listener(http, fd, error);
	else
		return error_set(error, -ENOTSOCK,
		                 "systemd passed a socket that does not listen for streams; use "
		                 "ListenStream=, without Accept=yes");
	return 0;
}

static int listen_on(const struct addrinfo *info)
{
	_cleanup_close_ int fd = socket(info->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const int on = 1;

	/* An empty host gives an address of each family, and both are bound. */
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    (info->ai_family == AF_INET6 &&
	     setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on)) < 0) ||
	    bind(fd, info->ai_addr, info->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		return error_errno();
	return take_fd(&fd);
}

/* Splits HOST:PORT in place. An empty host is returned as NULL. */
static bool split_address(char *text, const char **ret_host, const char **ret_port)
{
	char *colon = strrchr(text, ':');
	uint64_t port = 0;

	if (!colon || text_to_u64(colon + 1, 10, &port) < 0 || port > UINT16_MAX)
		return false;
	*colon = '\0';
	*ret_port = colon + 1;
	if (text[0] == '[' && colon - text > 2 && colon[-1] == ']') {
		colon[-1] = '\0';
		*ret_host = text + 1;
		return true;
	}
	*ret_host = text[0] != '\0' ? text : NULL;
	return !strpbrk(text, ":[]/");
}

static bool is_duplicate(const struct addrinfo *first, const struct addrinfo *info)
{
	for (; first != info; first = first->ai_next)
		if (first->ai_addrlen == info->ai_addrlen &&
		    memcmp(first->ai_addr, info->ai_addr, info->ai_addrlen) == 0)
			return true;
	return false;
}

static int bind_all(struct evhttp *http, const char *address, const struct addrinfo *first,
                    struct pmud_error *error)
{
	bool is_listening = false;
	int r = 0;

	for (const struct addrinfo *info = first; info; info = info->ai_next) {
		if (is_duplicate(first, info))
			continue;
		r = listen_on(info);
		/* A name such as localhost may have an address of a family that the host lacks. */
		if (r == -EAFNOSUPPORT || r == -EADDRNOTAVAIL)
			continue;
		is_listening = r >= 0;
		if (!is_listening)
			break;
		r = add_listener(http, r, error);
		if (r < 0)
			return r;
	}
	if (is_listening)
		return 0;
	return error_set(error, -EIO, "cannot listen on %s: %s%s", address, strerror(-r),
	                 r == -EADDRINUSE ? "; choose another port with --listen" : "");
}

static int open_address(struct evhttp *http, const char *address, struct pmud_error *error)
{
	const struct addrinfo hints = { .ai_flags = AI_PASSIVE | AI_NUMERICSERV,
		                        .ai_socktype = SOCK_STREAM };
	_cleanup_(freeaddrinfop) struct addrinfo *found = NULL;
	_cleanup_free_ char *text = strdup(address);
	const char *host = NULL;
	const char *port = NULL;

	if (!text)
		return error_oom(error);
	if (!split_address(text_trim(text), &host, &port))
		return error_set(error, -EINVAL,
		                 "--listen: '%.200s' is not HOST:PORT, such as " LISTENERS_DEFAULT
		                 " or [::1]:7683",
		                 address);

	const int r = getaddrinfo(host, port, &hints, &found);

	if (r != 0)
		return error_set(error, -ENOENT, "cannot listen on %.200s: %s", address,
		                 gai_strerror(r));
	return bind_all(http, address, found, error);
}

int listeners_open(struct evhttp *http, const char *address, struct netlink_sockets *netlink,
                   struct pmud_error *error)
{
	const int n_passed = address ? 0 : count_listen_fds();
	int r = 0;

	if (n_passed == 0)
		return open_address(http, address ? address : LISTENERS_DEFAULT, error);
	for (int i = 0; r == 0 && i < n_passed; i++)
		r = add_listen_fd(http, SD_LISTEN_FDS_START + i, netlink, error);
	return r;
}
