#include "daemon/sample/reader/dso-search.h"

#include "daemon/sample/protocol/proc-maps.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#define ZFS_SUPER_MAGIC 0x2fc12fc1

enum file_match {
	FILE_MATCH_NONE,
	/* The mapping could be of this file, or of another with its path and inode number. */
	FILE_MATCH_POSSIBLE,
	FILE_MATCH_CERTAIN
};

/* Only the low half of the number counts, since overlayfs changes the high bits. */
static bool has_inode(const struct found_file *file, const struct dso_request *wanted)
{
	return (uint32_t)file->status.stx_ino == (uint32_t)wanted->inode;
}

static struct statfs file_system_of(const struct found_file *file)
{
	struct statfs status = {};

	fstatfs(file->fd, &status);
	return status;
}

/*
 * Whether a new mapping of the file shows that device and inode. A mapping has the superblock's
 * device, where statx() gives that of a btrfs subvolume. Before Linux 6.8, a mapping of a file on
 * an overlay has the device of the file's layer.
 */
static bool maps_as(int fd, const struct dso_request *wanted)
{
	_cleanup_free_ char *lines = NULL;
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	struct record_mmap map;

	if (page == MAP_FAILED)
		return false;
	file_read(AT_FDCWD, "/proc/self/maps", PROC_MAPS_SIZE_MAX, &lines, NULL);
	munmap(page, 1);
	for (char *rest = lines; proc_maps_next(&rest, &map);)
		if (map.start == (uintptr_t)page)
			return map.major == wanted->major && map.minor == wanted->minor &&
			       map.inode == wanted->inode;
	return false;
}

static bool has_other_generation(int fd, const struct dso_request *wanted)
{
	/* The request is declared with a long, and file systems write an int. */
	uint32_t generation[2] = {};

	return wanted->generation != 0 && ioctl(fd, FS_IOC_GETVERSION, generation) == 0 &&
	       generation[0] != wanted->generation;
}

static enum file_match match_file(const struct found_file *file, const struct dso_request *wanted)
{
	const struct statx *status = &file->status;
	const bool is_same = status->stx_dev_major == wanted->major &&
	                     status->stx_dev_minor == wanted->minor &&
	                     status->stx_ino == wanted->inode;

	if (!has_inode(file, wanted) ||
	    found_file_monotonic_ns(status->stx_ctime) > wanted->mapped_ns)
		return FILE_MATCH_NONE;
	/* Subvolumes and overlays have anonymous devices. */
	if (status->stx_dev_major != 0)
		return is_same ? FILE_MATCH_CERTAIN : FILE_MATCH_NONE;

	const struct statfs file_system = file_system_of(file);
	const bool is_overlay = file_system.f_type == OVERLAYFS_SUPER_MAGIC;

	/* An overlay's numbers are unique unless it lies on btrfs, which has no count of inodes. */
	if (is_same && (!is_overlay || file_system.f_files > 0))
		return FILE_MATCH_CERTAIN;

	_cleanup_close_ int fd = found_file_open(file);

	/* Some kernels name a layer's device in their records, and the overlay's in /proc. */
	if (is_overlay)
		return wanted->major != 0 && maps_as(fd, wanted) ? FILE_MATCH_CERTAIN
		                                                 : FILE_MATCH_POSSIBLE;
	return maps_as(fd, wanted) && !has_other_generation(fd, wanted) ? FILE_MATCH_POSSIBLE
	                                                                : FILE_MATCH_NONE;
}

static bool find_in_root(uint32_t task, const struct dso_request *wanted, const char *path,
                         struct found_file *file, struct found_dso *ret)
{
	_cleanup_close_ int root_fd = found_file_open_root(task);

	if (!found_file_take(file, found_file_open_path(root_fd, path, O_NOFOLLOW)))
		return false;

	const enum file_match match = match_file(file, wanted);

	if (match == FILE_MATCH_NONE)
		return false;
	ret->unchanged_ns = found_file_monotonic_ns(file->status.stx_ctime);
	ret->may_be_secret =
		match == FILE_MATCH_POSSIBLE && !found_file_is_public(file, root_fd, path);
	return true;
}

static bool find_file(const struct reader_request *request, const char *path,
                      struct found_file *file, struct found_dso *ret)
{
	const struct dso_request *wanted = &request->dso;
	const uint32_t first = request->tasks[0];

	/* Where the path gives a certain match, this avoids taking the process's mmap lock. */
	if (first != 0 && wanted->major != 0 && find_in_root(first, wanted, path, file, ret) &&
	    file->status.stx_dev_major != 0)
		return true;
	*ret = (struct found_dso){};
	for (size_t i = 0; i < ARRAY_SIZE(request->tasks); i++)
		if (request->tasks[i] != 0 &&
		    found_file_by_mapping(file, request->tasks[i], wanted->start, wanted->end) &&
		    has_inode(file, wanted))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(wanted->roots); i++)
		if (wanted->roots[i] != 0 &&
		    find_in_root(wanted->roots[i], wanted, path, file, ret))
			return true;
	return find_in_root(FOUND_FILE_HOST_TASK, wanted, path, file, ret) ||
	       find_in_root(FOUND_FILE_OWN_TASK, wanted, path, file, ret);
}

/* Whether only the kernel can set the ctime, so that no other file can be made to look the same. */
static bool has_true_ctime(const struct found_file *file)
{
	switch ((uint32_t)file_system_of(file).f_type) {
	case BTRFS_SUPER_MAGIC:
	case EXT4_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
	case TMPFS_MAGIC:
	case XFS_SUPER_MAGIC:
	case ZFS_SUPER_MAGIC:
		return true;
	default:
		return false;
	}
}

bool dso_search(const struct reader_request *request, const char *path, struct found_file *file,
                struct found_dso *ret)
{
	const struct statx *status = &file->status;

	if (!find_file(request, path, file, ret))
		return false;
	ret->id = (struct file_id){
		.device = (uint64_t)status->stx_dev_major << 32 | status->stx_dev_minor,
		.inode = status->stx_ino,
		.size = status->stx_size,
		.mtime_ns = found_file_stamp_ns(status->stx_mtime),
		.ctime_ns = found_file_stamp_ns(status->stx_ctime),
		.mount_id = has_true_ctime(file) ? 0 : status->stx_mnt_id + 1,
	};
	return true;
}
