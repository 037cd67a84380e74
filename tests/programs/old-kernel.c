/* Preloaded, it makes the kernel look older than Linux 6.5: no SO_PEERPIDFD or SO_PASSRIGHTS. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	PEER_PIDFD = 77,
	PASS_RIGHTS = 83
};

int getsockopt(int fd, int level, int optname, void *optval, socklen_t *optlen)
{
	if (level != SOL_SOCKET || optname != PEER_PIDFD)
		return (int)syscall(SYS_getsockopt, fd, level, optname, optval, optlen);
	errno = ENOPROTOOPT;
	return -1;
}

int setsockopt(int fd, int level, int optname, const void *optval, socklen_t optlen)
{
	if (level != SOL_SOCKET || optname != PASS_RIGHTS)
		return (int)syscall(SYS_setsockopt, fd, level, optname, optval, optlen);
	errno = ENOPROTOOPT;
	return -1;
}
