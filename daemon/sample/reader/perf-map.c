#include "daemon/sample/reader/perf-map.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <zstd.h>

/* A file's times come from a clock that lags by up to a tick. */
#define FILE_TIME_LAG_NS (10 * NS_PER_MS)

enum {
	PROC_PATH_MAX = 64,
	CHUNK_SIZE = 64 * 1024,
	/* Just past what the parser takes, so that it is the one to refuse, and say why. */
	TEXT_SIZE_MAX = 257 * 1024 * 1024
};

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx)
DEFINE_CLEANUP(ZSTD_DCtx *, ZSTD_freeDCtx)

/* The last number on a line of /proc/PID/status, which for NSpid is the innermost PID. */
static bool last_number(const char *status, const char *label, uint32_t *ret)
{
	const char *line = strstr(status, label);

	if (!line)
		return false;
	for (line += strlen(label); *line == '\t';)
		*ret = (uint32_t)strtoul(line + 1, (char **)&line, 10);
	return true;
}

static bool identify(uint32_t task, struct perf_map_owner *ret)
{
	_cleanup_free_ char *status = NULL;
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/status", task);
	return file_read_attribute(AT_FDCWD, path, &status) == 0 &&
	       last_number(status, "\nUid:", &ret->uid) &&
	       last_number(status, "\nNSpid:", &ret->inner_pid);
}

/* Whoever makes mounts can give any file that name, so one of root's must be no secret. */
static bool is_for(uint32_t uid, const struct statx *status)
{
	return status->stx_uid == uid || (status->stx_uid == 0 && (status->stx_mode & S_IROTH));
}

/* A process that was never seen alive is taken to be like its parent, if that has the host's PIDs.
 */
static bool identify_by_parent(struct perf_map_query *query)
{
	struct perf_map_owner parent = {};

	if (query->parent_pid == 0 || !identify(query->parent_pid, &parent) ||
	    parent.inner_pid != query->parent_pid)
		return false;
	query->owner = (struct perf_map_owner){ query->pid, parent.uid };
	return true;
}

/* Takes over the descriptor. */
static bool accept_file(const struct perf_map_query *query, int fd, struct sighting *file)
{
	if (!sighting_take(file, fd))
		return false;

	const uint64_t written_ns = sighting_monotonic_ns(file->status.stx_mtime);

	return is_for(query->owner.uid, &file->status) &&
	       written_ns + FILE_TIME_LAG_NS >= query->born_ns &&
	       (query->ended_ns == 0 || written_ns <= query->ended_ns + PERF_MAP_LAST_WRITE_NS);
}

static bool find_in(const struct perf_map_query *query, int directory, struct sighting *file)
{
	char name[PROC_PATH_MAX];

	snprintf(name, sizeof(name), "perf-%" PRIu32 ".map", query->owner.inner_pid);
	return accept_file(query, sighting_open_path(directory, name, O_NOFOLLOW), file);
}

static int open_tmp(uint32_t task)
{
	_cleanup_close_ int root_fd = sighting_open_root(task);

	return sighting_open_path(root_fd, "/tmp", O_DIRECTORY);
}

static bool find_in_tmp_of(const struct perf_map_query *query, uint32_t task, struct sighting *file)
{
	_cleanup_close_ int directory = open_tmp(task);

	return find_in(query, directory, file);
}

bool perf_map_search(struct perf_map_query *query, uint32_t task, const int held[static READER_FDS],
                     int *ret_directory, struct sighting *ret)
{
	if (task != 0 && identify(task, &query->owner))
		*ret_directory = open_tmp(task);
	else if (query->owner.inner_pid == 0 && identify_by_parent(query))
		*ret_directory = open_tmp(query->parent_pid);
	if (query->owner.inner_pid == 0)
		return false;

	/* A runtime may have put a new file in place of the one that is held, or deleted it. */
	if (find_in(query, *ret_directory, ret) || find_in(query, held[READER_FD_DIRECTORY], ret) ||
	    accept_file(query, fcntl(held[READER_FD_FILE], F_DUPFD_CLOEXEC, 0), ret))
		return true;
	return query->ended_ns > 0 && query->owner.inner_pid == query->pid &&
	       (find_in_tmp_of(query, SIGHTING_HOST_TASK, ret) ||
	        find_in_tmp_of(query, SIGHTING_OWN_TASK, ret));
}

uint64_t perf_map_file_key(const struct sighting *file)
{
	const struct statx *status = &file->status;
	const uint64_t device = (uint64_t)status->stx_dev_major << 32 | status->stx_dev_minor;

	return hash_add(hash_add(hash_add(0, device), status->stx_ino),
	                status->stx_mask & STATX_BTIME ? sighting_stamp_ns(status->stx_btime) : 0);
}

static int compress_chunk(ZSTD_CCtx *context, ZSTD_inBuffer chunk, struct buffer *out)
{
	const bool is_last = chunk.size == 0;

	for (size_t left = 1; is_last ? left > 0 : chunk.pos < chunk.size;) {
		ZSTD_outBuffer room = { buffer_room(out, CHUNK_SIZE), CHUNK_SIZE, 0 };

		if (!room.dst)
			return -ENOMEM;
		left = ZSTD_compressStream2(context, &room, &chunk,
		                            is_last ? ZSTD_e_end : ZSTD_e_continue);
		if (ZSTD_isError(left))
			return -ENOMEM;
		buffer_commit(out, (char *)room.dst + room.pos);
	}
	return 0;
}

int perf_map_compress(int fd, size_t size_max, struct buffer *out)
{
	_cleanup_(ZSTD_freeCCtxp) ZSTD_CCtx *context = ZSTD_createCCtx();
	_cleanup_free_ char *chunk = malloc(CHUNK_SIZE);

	if (!context || !chunk)
		return -ENOMEM;
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
	for (size_t total = 0;;) {
		const ssize_t n = total < TEXT_SIZE_MAX ? read(fd, chunk, CHUNK_SIZE) : 0;
		const int r = n < 0 ? error_errno()
		                    : compress_chunk(context,
		                                     (ZSTD_inBuffer){ chunk, (size_t)n, 0 }, out);

		if (r < 0)
			return r;
		if (out->length > size_max)
			return -EFBIG;
		if (n == 0)
			return 0;
		total += (size_t)n;
	}
}

int perf_map_expand(const void *bytes, size_t size)
{
	_cleanup_(ZSTD_freeDCtxp) ZSTD_DCtx *context = ZSTD_createDCtx();
	_cleanup_free_ char *chunk = malloc(CHUNK_SIZE);
	_cleanup_close_ int fd = memfd_create("perf-map", MFD_CLOEXEC);
	ZSTD_inBuffer packed = { bytes, size, 0 };

	if (!context || !chunk || fd < 0)
		return error_errno();
	for (size_t left = 1; left > 0;) {
		ZSTD_outBuffer text = { chunk, CHUNK_SIZE, 0 };

		left = ZSTD_decompressStream(context, &text, &packed);
		if (ZSTD_isError(left) || write(fd, chunk, text.pos) != (ssize_t)text.pos)
			return -ENOMEM;
	}
	return lseek(fd, 0, SEEK_SET) < 0 ? error_errno() : take_fd(&fd);
}
