#include "daemon/varlink/peer.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/socket-options.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

enum {
	/* In /proc/PID/stat, counting from 1. */
	STAT_NAME = 2,
	STAT_START_TIME = 22,
	NUMBER_SIZE = 32,
	PROCS_SIZE_MAX = 1024 * 1024
};

int peer_init(struct peer *peer, int socket_fd)
{
	struct ucred credentials;
	socklen_t size = sizeof(credentials);

	if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
		return error_errno();
	*peer = (struct peer){ credentials.uid, credentials.gid, .pid = credentials.pid };

	/* With no room, this only reports the size. */
	size = 0;
	if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0)
		return 0;
	if (errno != ERANGE)
		return error_errno();
	peer->groups = malloc(size);
	if (!peer->groups ||
	    getsockopt(socket_fd, SOL_SOCKET, SO_PEERGROUPS, peer->groups, &size) < 0)
		return error_errno();
	peer->n_groups = size / sizeof(gid_t);
	return 0;
}

static void forget_cgroup(struct peer *peer)
{
	if (peer->cgroup)
		closep(&peer->pidfd);
	free(TAKE(peer->cgroup));
}

void peer_deinit(struct peer *peer)
{
	free(TAKE(peer->groups));
	forget_cgroup(peer);
}

bool peer_is_in_group(const struct peer *peer, gid_t gid)
{
	for (size_t i = 0; i < peer->n_groups; i++)
		if (peer->groups[i] == gid)
			return true;
	return peer->gid == gid;
}

/* NULL if it cannot be read. */
static char *read_process_file(pid_t pid, const char *name)
{
	char path[NUMBER_SIZE];
	char *text = NULL;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return file_read(AT_FDCWD, path, PROCS_SIZE_MAX, &text, NULL) < 0 ? NULL : text;
}

/* CLOCK_BOOTTIME, rounded up, or UINT64_MAX if it is unknown. */
static uint64_t read_start_time(pid_t pid)
{
	_cleanup_free_ char *line = read_process_file(pid, "stat");
	/*
	 * The process chooses its own name, which ends at the last parenthesis and may contain
	 * anything.
	 */
	char *rest = line ? strrchr(line, ')') : NULL;
	const char *field = NULL;
	uint64_t ticks = 0;

	for (size_t number = STAT_NAME; number <= STAT_START_TIME; number++)
		field = strsep(&rest, " ");
	if (!field || text_to_u64(field, 10, &ticks) < 0)
		return UINT64_MAX;
	return (ticks + 1) * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* A main thread that has exited keeps its last cgroup, wherever the other threads are moved. */
static bool main_thread_runs(pid_t pid)
{
	_cleanup_free_ char *status = read_process_file(pid, "status");

	return status && !strstr(status, "\nState:\tZ") && !strstr(status, "\nState:\tX");
}

/* A process that is alive now has had its PID all along, so /proc/PID was about it. */
static bool is_alive(int pidfd)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) == 0;
}

/* The kernel allows no newline in a cgroup's name, but other white space may end it. */
static char *read_cgroup(pid_t pid, const struct cgroupfs *hierarchy)
{
	_cleanup_free_ char *lines = read_process_file(pid, "cgroup");

	for (char *rest = lines; rest;) {
		const char *path = text_after(strsep(&rest, "\n"), "0::");

		if (!path)
			continue;

		const char *below = text_after(path, hierarchy->root);
		const bool is_mounted =
			below && (text_equal(hierarchy->root, "/") || *below == '/' || !*below);

		return is_mounted && !text_after(path, "/..") ? strdup(path) : NULL;
	}
	return NULL;
}

/* The path and the ID of the process's cgroup, or NULL if it has ended or they are unknown. */
static char *identify_cgroup(pid_t pid, int pidfd, const struct cgroupfs *hierarchy,
                             uint64_t *ret_id)
{
	_cleanup_free_ char *path = read_cgroup(pid, hierarchy);

	if (!path || cgroupfs_get_id(hierarchy, path, ret_id) < 0 || !main_thread_runs(pid) ||
	    !is_alive(pidfd))
		return NULL;
	return TAKE(path);
}

/* In another PID namespace's /proc, the number would be some other process. */
static bool proc_is_ours(void)
{
	char link[NUMBER_SIZE] = "";
	uint64_t pid = 0;

	return readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	       text_to_u64(link, 10, &pid) == 0 && pid == (uint64_t)getpid();
}

/* In a cgroup namespace, the paths of /proc need not start where those of the mount do. */
static bool is_in_cgroup_procs(const struct peer *peer, const struct cgroupfs *hierarchy)
{
	_cleanup_close_ int fd = cgroupfs_open(hierarchy, peer->cgroup, peer->cgroup_id);
	_cleanup_free_ char *lines = NULL;
	uint64_t pid = 0;

	if (fd < 0 || file_read(fd, "cgroup.procs", PROCS_SIZE_MAX, &lines, NULL) < 0)
		return false;
	for (char *rest = lines; rest;)
		if (text_to_u64(strsep(&rest, "\n"), 10, &pid) == 0 && pid == (uint64_t)peer->pid)
			return true;
	return false;
}

void peer_find_cgroup(struct peer *peer, int socket_fd, uint64_t not_before_ns,
                      const struct cgroupfs *hierarchy)
{
	_cleanup_close_ int pidfd = -1;

	if (peer->pid <= 0 || !proc_is_ours())
		return;
	peer->not_before_ns = not_before_ns;
	peer->is_verified = getsockopt(socket_fd, SOL_SOCKET, SO_PEERPIDFD, &pidfd,
	                               &(socklen_t){ sizeof(pidfd) }) == 0;
	if (!peer->is_verified && errno == ENOPROTOOPT)
		pidfd = (int)syscall(SYS_pidfd_open, peer->pid, 0);
	if (pidfd >= 0)
		peer->cgroup = identify_cgroup(peer->pid, pidfd, hierarchy, &peer->cgroup_id);
	if (!peer->cgroup)
		return;
	peer->pidfd = take_fd(&pidfd);
	if (hierarchy->in_namespace && !is_in_cgroup_procs(peer, hierarchy))
		forget_cgroup(peer);
}

bool peer_verify(struct peer *peer)
{
	if (peer->cgroup && !peer->is_verified)
		peer->is_verified =
			read_start_time(peer->pid) <= peer->not_before_ns && is_alive(peer->pidfd);
	if (!peer->is_verified)
		forget_cgroup(peer);
	return peer->cgroup != NULL;
}

void peer_recheck_cgroup(struct peer *peer, const struct cgroupfs *hierarchy)
{
	uint64_t id = 0;
	_cleanup_free_ char *now =
		peer->cgroup ? identify_cgroup(peer->pid, peer->pidfd, hierarchy, &id) : NULL;

	if (!now || id != peer->cgroup_id)
		forget_cgroup(peer);
}

bool peer_is_verified_by_age(void)
{
	_cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	return fd < 0 || !kernel_has_peer_pidfd(fd);
}
