#include "daemon/host/cgroupfs.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>

/* PROC_CGROUP_INIT_INO in the kernel. */
#define HOST_NAMESPACE_INODE UINT64_C(0xEFFFFFFB)

enum {
	MOUNTINFO_SIZE_MAX = 256 * 1024 * 1024
};

/* mountinfo writes a space as \040. */
static char *undo_octal_escapes(char *text)
{
	char *out = text;

	for (const char *in = text; *in != '\0'; in++) {
		if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
			in += 3;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
	return text;
}

/* How many levels a mount's root is above that of the cgroup namespace. */
static size_t levels_above(const char *root)
{
	size_t count = 0;

	while ((root = text_after(root, "/..")) && (*root == '/' || *root == '\0'))
		count++;
	return count;
}

int cgroupfs_parse_mountinfo(struct cgroupfs *hierarchy, char *mountinfo, struct pmud_error *error)
{
	const char *best_root = NULL;
	const char *best_point = NULL;
	size_t best_levels = 0;

	/* ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS... - TYPE ... */
	while (mountinfo) {
		char *line = strsep(&mountinfo, "\n");
		char *fields[5] = {};

		for (size_t i = 0; i < 5; i++)
			fields[i] = strsep(&line, " ");
		if (!line || !strstr(line, " - cgroup2 "))
			continue;

		/*
		 * A root above the namespace's own is a mount that was made outside it. So a
		 * container sees the host's cgroups, beside a mount of its own that the runtime has
		 * made.
		 */
		const size_t levels = levels_above(fields[3]);
		const char *root = levels > 0 ? "/" : undo_octal_escapes(fields[3]);

		if (!best_root || levels > best_levels ||
		    (levels == best_levels && strlen(root) < strlen(best_root))) {
			best_levels = levels;
			best_root = root;
			best_point = undo_octal_escapes(fields[4]);
		}
	}
	if (!best_root)
		return error_set(error, -ENOENT,
		                 "no cgroup v2 hierarchy is mounted; boot with "
		                 "systemd.unified_cgroup_hierarchy=1, or mount one with 'mount -t "
		                 "cgroup2 none DIR'");

	hierarchy->root = strdup(best_root);
	hierarchy->mount_point = strdup(best_point);
	return hierarchy->root && hierarchy->mount_point ? 0 : error_oom(error);
}

int cgroupfs_init(struct cgroupfs *hierarchy, struct pmud_error *error)
{
	_cleanup_free_ char *mountinfo = NULL;
	struct stat namespace;

	*hierarchy = (struct cgroupfs){ .fd = -1 };

	int r = file_read(AT_FDCWD, "/proc/self/mountinfo", MOUNTINFO_SIZE_MAX, &mountinfo, NULL);

	if (r < 0)
		return error_set(error, r, "cannot read /proc/self/mountinfo: %s", strerror(-r));
	r = cgroupfs_parse_mountinfo(hierarchy, mountinfo, error);
	if (r < 0)
		return r;

	hierarchy->fd = open(hierarchy->mount_point, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (hierarchy->fd < 0 ||
	    cgroupfs_get_id(hierarchy, hierarchy->root, &hierarchy->root_id) < 0)
		return error_set(error, error_errno(), "cannot open %s: %m",
		                 hierarchy->mount_point);
	hierarchy->in_namespace = stat("/proc/self/ns/cgroup", &namespace) == 0 &&
	                          namespace.st_ino != HOST_NAMESPACE_INODE;
	return 0;
}

void cgroupfs_deinit(struct cgroupfs *hierarchy)
{
	closep(&hierarchy->fd);
	free(TAKE(hierarchy->mount_point));
	free(TAKE(hierarchy->root));
}

const char *cgroupfs_relative_path(const struct cgroupfs *hierarchy, const char *path)
{
	path += strlen(hierarchy->root);
	path += *path == '/';
	return *path != '\0' ? path : ".";
}

int cgroupfs_open(const struct cgroupfs *hierarchy, const char *path, uint64_t id)
{
	_cleanup_close_ int fd = openat(hierarchy->fd, cgroupfs_relative_path(hierarchy, path),
	                                O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno();
	return status.st_ino == id ? take_fd(&fd) : -ENOENT;
}

int cgroupfs_usage_ns(int cgroup_fd, uint64_t *ret)
{
	_cleanup_free_ char *lines = NULL;
	uint64_t usage_us = 0;
	const int r = file_read_attribute(cgroup_fd, "cpu.stat", &lines);

	if (r < 0)
		return r;
	for (char *rest = lines; rest;) {
		const char *number = text_after(strsep(&rest, "\n"), "usage_usec ");

		if (number && text_to_u64(number, 10, &usage_us) == 0) {
			*ret = usage_us * NS_PER_US;
			return 0;
		}
	}
	return -ENODATA;
}

char *cgroupfs_child_path(const char *path, const char *name)
{
	return text_format("%s/%s", text_equal(path, "/") ? "" : path, name);
}

int cgroupfs_get_id(const struct cgroupfs *hierarchy, const char *path, uint64_t *ret)
{
	struct stat status;

	if (fstatat(hierarchy->fd, cgroupfs_relative_path(hierarchy, path), &status, 0) < 0)
		return error_errno();
	*ret = status.st_ino;
	return 0;
}
