#include "daemon/sample/reader/found-file.h"

#include "daemon/sample/protocol/proc-maps.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/symbol/public-file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

void found_file_deinit(struct found_file *file)
{
	closep(&file->fd);
}

static bool stat_regular(int fd, struct statx *ret)
{
	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
	             STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, ret) == 0 &&
	       S_ISREG(ret->stx_mode);
}

bool found_file_take(struct found_file *file, int fd)
{
	found_file_deinit(file);
	file->fd = fd;
	return fd >= 0 && stat_regular(fd, &file->status);
}

int found_file_open_root(uint32_t task)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/root", task);
	return open(task == FOUND_FILE_OWN_TASK ? "/" : path, O_PATH | O_CLOEXEC);
}

int found_file_open_path(int root_fd, const char *path, int flags)
{
	const struct open_how how = {
		.flags = (uint32_t)(O_PATH | O_CLOEXEC | flags),
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	return root_fd < 0 ? -1 : (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

bool found_file_by_mapping(struct found_file *file, uint32_t task, uint64_t start, uint64_t end)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, task,
	         start, end);
	return found_file_take(file, open(path, O_PATH | O_CLOEXEC));
}

int found_file_open(const struct found_file *file)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);

	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	return fd < 0 ? error_errno() : fd;
}

/* The ctime is not compared, since it also changes when the file is deleted. */
bool found_file_is_intact(const struct found_file *file)
{
	struct statx now;

	return stat_regular(file->fd, &now) && now.stx_size == file->status.stx_size &&
	       found_file_stamp_ns(now.stx_mtime) == found_file_stamp_ns(file->status.stx_mtime);
}

bool found_file_is_public(const struct found_file *file, int root_fd, const char *path)
{
	_cleanup_(found_file_deinit) struct found_file again = FOUND_FILE_EMPTY;

	/* The path may lead elsewhere by now. */
	return found_file_take(&again, public_file_open(root_fd, path)) &&
	       again.status.stx_ino == file->status.stx_ino &&
	       again.status.stx_dev_major == file->status.stx_dev_major &&
	       again.status.stx_dev_minor == file->status.stx_dev_minor;
}

uint64_t found_file_stamp_ns(struct statx_timestamp stamp)
{
	if (stamp.tv_sec < 0)
		return 0;
	if (stamp.tv_sec > INT64_MAX / (int64_t)NS_PER_S)
		return INT64_MAX;
	return (uint64_t)stamp.tv_sec * NS_PER_S + stamp.tv_nsec;
}

uint64_t found_file_monotonic_ns(struct statx_timestamp stamp)
{
	/*
	 * In this order, a delay between the two reads makes the result earlier, as the file's
	 * coarse clock does.
	 */
	const uint64_t monotonic_ns = clock_now_ns(CLOCK_MONOTONIC);
	const uint64_t start_ns = clock_now_ns(CLOCK_REALTIME) - monotonic_ns;
	const uint64_t ns = found_file_stamp_ns(stamp);

	return ns > start_ns ? ns - start_ns : 0;
}
