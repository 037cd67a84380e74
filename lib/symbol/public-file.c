#include "lib/symbol/public-file.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

static bool has_acl(int fd)
{
	char link[sizeof("/proc/self/fd/2147483647")];

	/* fgetxattr() does not take an O_PATH descriptor. */
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return getxattr(link, "system.posix_acl_access", NULL, 0) >= 0 ||
	       (errno != ENODATA && errno != EOPNOTSUPP);
}

/* Callers test the group's bits too: a member of the group gets those, even if others get more. */
static bool has_permissions(int fd, mode_t type, mode_t permissions)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type &&
	       (status.st_mode & permissions) == permissions && !has_acl(fd);
}

int public_file_open(int root_fd, const char *path)
{
	_cleanup_free_ char *names = strdup(path);
	_cleanup_close_ int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);

	if (!names || fd < 0)
		return error_errno();
	for (char *rest = names; rest;) {
		const char *name = strsep(&rest, "/");

		if (*name == '\0')
			continue;
		if (text_equal(name, "..") || !has_permissions(fd, S_IFDIR, S_IXGRP | S_IXOTH))
			return -EACCES;

		const int next = openat(fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

		if (next < 0)
			return error_errno();
		close(fd);
		fd = next;
	}
	return has_permissions(fd, S_IFREG, S_IRGRP | S_IROTH) ? take_fd(&fd) : -EACCES;
}
