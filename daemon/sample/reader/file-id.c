#include "daemon/sample/reader/file-id.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

enum {
	PROC_PATH_MAX = 96
};

void sighting_deinit(struct sighting *sighting)
{
	closep(&sighting->fd);
}

static bool look(int fd, struct statx *ret)
{
	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
	             STATX_BASIC_STATS | STATX_BTIME | STATX_MNT_ID, ret) == 0 &&
	       S_ISREG(ret->stx_mode);
}

bool sighting_take(struct sighting *sighting, int fd)
{
	sighting_deinit(sighting);
	sighting->fd = fd;
	return fd >= 0 && look(fd, &sighting->status);
}

int sighting_open_root(uint32_t task)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/root", task);
	return open(task == SIGHTING_OWN_TASK ? "/" : path, O_PATH | O_CLOEXEC);
}

int sighting_open_path(int root_fd, const char *path, int flags)
{
	const struct open_how how = {
		.flags = (uint32_t)(O_PATH | O_CLOEXEC | flags),
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	return root_fd < 0 ? -1 : (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

bool sighting_by_mapping(struct sighting *sighting, uint32_t task, uint64_t start, uint64_t end)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, task,
	         start, end);
	return sighting_take(sighting, open(path, O_PATH | O_CLOEXEC));
}

int sighting_open(const struct sighting *sighting)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", sighting->fd);

	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	return fd < 0 ? error_errno() : fd;
}

/* Not the ctime, which also moves when the file is deleted. */
bool sighting_is_intact(const struct sighting *sighting)
{
	struct statx now;

	return look(sighting->fd, &now) && now.stx_size == sighting->status.stx_size &&
	       sighting_stamp_ns(now.stx_mtime) == sighting_stamp_ns(sighting->status.stx_mtime);
}

uint64_t sighting_stamp_ns(struct statx_timestamp stamp)
{
	if (stamp.tv_sec < 0)
		return 0;
	return stamp.tv_sec > INT64_MAX / (int64_t)NS_PER_S
	               ? INT64_MAX
	               : (uint64_t)stamp.tv_sec * NS_PER_S + stamp.tv_nsec;
}

uint64_t sighting_monotonic_ns(struct statx_timestamp stamp)
{
	/* In this order a delay between the two makes the time earlier, as a file's clock does. */
	const uint64_t monotonic_ns = clock_now_ns(CLOCK_MONOTONIC);
	const uint64_t start_ns = clock_now_ns(CLOCK_REALTIME) - monotonic_ns;
	const uint64_t ns = sighting_stamp_ns(stamp);

	return ns > start_ns ? ns - start_ns : 0;
}
