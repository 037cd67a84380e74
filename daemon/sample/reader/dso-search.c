#include "daemon/sample/reader/dso-search.h"

#include "daemon/sample/store/process.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/symbol/public-file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#define ZFS_SUPER_MAGIC 0x2fc12fc1

enum match {
	MATCH_NONE,
	/* The mapping could be of this file, or of another with its path and inode number. */
	MATCH_POSSIBLE,
	MATCH_CERTAIN
};

/* An overlay changes the high bits. */
static bool has_inode(const struct sighting *file, const struct binary_query *query)
{
	return (uint32_t)file->status.stx_ino == (uint32_t)query->inode;
}

static struct statfs file_system_of(const struct sighting *file)
{
	struct statfs status = {};

	fstatfs(file->fd, &status);
	return status;
}

/*
 * Whether the kernel gives a mapping of the file that device and inode. It names the superblock's
 * device, where statx() gives that of a btrfs subvolume, and before Linux 6.8 an overlay's layer.
 */
static bool maps_as(int fd, const struct binary_query *query)
{
	_cleanup_free_ char *lines = NULL;
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	struct record_mmap map;

	if (page == MAP_FAILED)
		return false;
	file_read(AT_FDCWD, "/proc/self/maps", READER_MAPS_SIZE_MAX, &lines, NULL);
	munmap(page, 1);
	for (char *rest = lines; rest;)
		if (process_parse_mapping(strsep(&rest, "\n"), &map) &&
		    map.start == (uintptr_t)page)
			return map.major == query->major && map.minor == query->minor &&
			       map.inode == query->inode;
	return false;
}

static bool has_other_generation(int fd, const struct binary_query *query)
{
	/* The request is declared with a long, and file systems write an int. */
	uint32_t generation[2] = {};

	return query->generation != 0 && ioctl(fd, FS_IOC_GETVERSION, generation) == 0 &&
	       generation[0] != query->generation;
}

static enum match compare(const struct sighting *file, const struct binary_query *query)
{
	const struct statx *status = &file->status;
	const bool is_same = status->stx_dev_major == query->major &&
	                     status->stx_dev_minor == query->minor &&
	                     status->stx_ino == query->inode;

	if (!has_inode(file, query) || sighting_monotonic_ns(status->stx_ctime) > query->mapped_ns)
		return MATCH_NONE;
	/* Subvolumes and overlays have anonymous devices. */
	if (status->stx_dev_major != 0)
		return is_same ? MATCH_CERTAIN : MATCH_NONE;

	const struct statfs file_system = file_system_of(file);
	const bool is_overlay = file_system.f_type == OVERLAYFS_SUPER_MAGIC;

	/* An overlay's numbers are unique unless it lies on btrfs, which has no count of inodes. */
	if (is_same && (!is_overlay || file_system.f_files > 0))
		return MATCH_CERTAIN;

	_cleanup_close_ int fd = sighting_open(file);

	/* Some kernels name a layer's device in their records, and the overlay's in /proc. */
	if (is_overlay)
		return query->major != 0 && maps_as(fd, query) ? MATCH_CERTAIN : MATCH_POSSIBLE;
	return maps_as(fd, query) && !has_other_generation(fd, query) ? MATCH_POSSIBLE : MATCH_NONE;
}

static bool is_public(int root_fd, const char *path, const struct sighting *file)
{
	_cleanup_(sighting_deinit) struct sighting again = SIGHTING_EMPTY;

	/* The path may lead elsewhere by now. */
	return sighting_take(&again, public_file_open(root_fd, path)) &&
	       again.status.stx_ino == file->status.stx_ino &&
	       again.status.stx_dev_major == file->status.stx_dev_major &&
	       again.status.stx_dev_minor == file->status.stx_dev_minor;
}

static bool find_in_root(uint32_t task, const struct binary_query *query, const char *path,
                         struct sighting *file, struct found_binary *ret)
{
	_cleanup_close_ int root_fd = sighting_open_root(task);
	const enum match match = sighting_take(file, sighting_open_path(root_fd, path, O_NOFOLLOW))
	                                 ? compare(file, query)
	                                 : MATCH_NONE;

	if (match == MATCH_NONE)
		return false;
	ret->unchanged_ns = sighting_monotonic_ns(file->status.stx_ctime);
	ret->may_be_secret = match == MATCH_POSSIBLE && !is_public(root_fd, path, file);
	return true;
}

static bool find(const struct reader_request *request, const char *path, struct sighting *file,
                 struct found_binary *ret)
{
	const struct binary_query *query = &request->binary;
	const uint32_t first = request->tasks[0];

	/* Where the path can settle it, the lock on the process's mappings is left alone. */
	if (first != 0 && query->major != 0 && find_in_root(first, query, path, file, ret) &&
	    file->status.stx_dev_major != 0)
		return true;
	*ret = (struct found_binary){};
	for (size_t i = 0; i < ARRAY_SIZE(request->tasks); i++)
		if (request->tasks[i] != 0 &&
		    sighting_by_mapping(file, request->tasks[i], query->start, query->end) &&
		    has_inode(file, query))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(query->roots); i++)
		if (query->roots[i] != 0 && find_in_root(query->roots[i], query, path, file, ret))
			return true;
	return find_in_root(SIGHTING_HOST_TASK, query, path, file, ret) ||
	       find_in_root(SIGHTING_OWN_TASK, query, path, file, ret);
}

/* Whether the ctime is the kernel's own, so that no other file can be made to look like this one.
 */
static bool has_true_ctime(const struct sighting *file)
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

bool binary_search(const struct reader_request *request, const char *path, struct sighting *file,
                   struct found_binary *ret)
{
	const struct statx *status = &file->status;

	if (!find(request, path, file, ret))
		return false;
	ret->id = (struct file_id){
		.device = (uint64_t)status->stx_dev_major << 32 | status->stx_dev_minor,
		.inode = status->stx_ino,
		.size = status->stx_size,
		.mtime_ns = sighting_stamp_ns(status->stx_mtime),
		.ctime_ns = sighting_stamp_ns(status->stx_ctime),
		.mount_id = has_true_ctime(file) ? 0 : status->stx_mnt_id + 1,
	};
	return true;
}
