#include "daemon/varlink/listener.h"

#include "lib/base/cleanup.h"
#include "lib/base/socket-options.h"
#include "lib/client/address.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

/* Returns 1 if there was a socket to take. The unit chooses its name, so any name will do. */
static int take_from_systemd(struct listener *listener, struct fd_store *store,
                             struct pmud_error *error)
{
	for (size_t i = 0; i < store->count && listener->fd < 0; i++) {
		if (sd_is_socket(store->fds[i], AF_UNSPEC, 0, true) <= 0)
			continue;
		if (sd_is_socket(store->fds[i], AF_UNIX, SOCK_STREAM, true) <= 0)
			return error_set(error, -EINVAL,
			                 "systemd must pass a Unix stream socket; check "
			                 "ListenStream= in pmud.socket");
		listener->fd = take_fd(&store->fds[i]);
	}
	if (listener->fd < 0)
		return 0;
	if (fcntl(listener->fd, F_SETFL, O_NONBLOCK) < 0)
		return error_set(error, error_errno(), "cannot use the socket from systemd: %m");
	return 1;
}

/* Removes a socket that a dead daemon left behind, and nothing else. */
static int clear_path(const struct sockaddr_un *address, struct pmud_error *error)
{
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status) < 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return error_set(error, -EEXIST, "%s exists and is not a socket", path);

	_cleanup_close_ int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (probe >= 0 &&
	    (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	     errno == EAGAIN))
		return error_set(
			error, -EADDRINUSE,
			"something already listens on %s; stop it, or use another --socket", path);
	if (errno != ECONNREFUSED || unlink(path) < 0)
		return error_set(error, error_errno(), "cannot replace %s: %m", path);
	return 0;
}

static int bind_own(struct listener *listener, const char *path, struct pmud_error *error)
{
	struct sockaddr_un address;
	struct stat status;
	int r = varlink_address(path, &address, error);

	if (r >= 0)
		r = clear_path(&address, error);
	if (r < 0)
		return r;

	struct sockaddr_un directory = address;

	listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (listener->fd < 0)
		return error_set(error, error_errno(), "cannot make a socket: %m");

	const mode_t mask = umask(0);

	r = mkdir(dirname(directory.sun_path), 0755) < 0 && errno != EEXIST ? -1 : 0;
	umask(0111);
	if (r == 0)
		r = bind(listener->fd, (const struct sockaddr *)&address, sizeof(address));
	umask(mask);
	if (r < 0 || lstat(path, &status) < 0)
		return error_set(error, error_errno(), "cannot listen on %s: %m%s", path,
		                 errno == EACCES ? "; run pmud as root, or use another --socket"
		                                 : "");

	listener->own_inode = status.st_ino;
	listener->own_path = path;
	if (listen(listener->fd, SOMAXCONN) < 0)
		return error_set(error, error_errno(), "cannot listen on %s: %m", path);
	return 0;
}

int listener_init(struct listener *listener, struct fd_store *store, const char *path,
                  struct pmud_error *error)
{
	int r = take_from_systemd(listener, store, error);

	if (r == 0)
		r = bind_own(listener, path ? path : VARLINK_DEFAULT_SOCKET, error);
	if (r < 0)
		return r;

	/* Refuses descriptors from clients. See client-socket.h for kernels before 6.16. */
	setsockopt(listener->fd, SOL_SOCKET, SO_PASSRIGHTS, &(int){ 0 }, sizeof(int));
	return 0;
}

void listener_deinit(struct listener *listener)
{
	struct stat status;

	if (listener->own_path && lstat(listener->own_path, &status) == 0 &&
	    status.st_ino == listener->own_inode)
		unlink(listener->own_path);
	closep(&listener->fd);
}
