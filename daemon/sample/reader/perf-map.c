#include "daemon/sample/reader/perf-map.h"

#include "daemon/sample/protocol/proc-maps.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"

#include <fcntl.h>
#include <inttypes.h>
#include <zstd.h>

/* A file's times come from a clock that lags by up to a tick. */
#define FILE_TIME_LAG_NS (10 * NS_PER_MS)

enum {
	CHUNK_SIZE = 64 * 1024,
	/* Just over the symbol parser's limit, so that the parser refuses the map and says why. */
	TEXT_SIZE_MAX = 257 * 1024 * 1024
};

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx)

/* The last number on a line of /proc/PID/status, which for NStgid is the innermost PID. */
static bool last_number(const char *status, const char *label, uint32_t *ret)
{
	const char *line = strstr(status, label);

	if (!line)
		return false;
	for (line += strlen(label); *line == '\t';)
		*ret = (uint32_t)strtoul(line + 1, (char **)&line, 10);
	return true;
}

static bool read_owner(uint32_t task, struct perf_map_owner *ret)
{
	_cleanup_free_ char *status = NULL;

	return file_read_attributef(&status, "/proc/%" PRIu32 "/status", task) == 0 &&
	       last_number(status, "\nUid:", &ret->uid) &&
	       last_number(status, "\nNStgid:", &ret->inner_pid);
}

/*
 * Whoever can mount can give any file that name, so a file that root owns must be readable by all.
 */
static bool is_trusted_for(uint32_t uid, const struct statx *status)
{
	return status->stx_uid == uid || (status->stx_uid == 0 && (status->stx_mode & S_IROTH));
}

/* A process never seen alive gets its parent's user, if the parent is in pmud's PID namespace. */
static bool assume_parents_owner(struct perf_map_request *request)
{
	struct perf_map_owner parent = {};

	if (request->parent_pid == 0 || !read_owner(request->parent_pid, &parent) ||
	    parent.inner_pid != request->parent_pid)
		return false;
	request->owner = (struct perf_map_owner){ request->pid, parent.uid };
	return true;
}

/* Takes over the descriptor. */
static bool accept_file(const struct perf_map_request *request, int fd, struct found_file *file)
{
	if (!found_file_take(file, fd))
		return false;

	const uint64_t written_ns = found_file_monotonic_ns(file->status.stx_mtime);

	return is_trusted_for(request->owner.uid, &file->status) &&
	       written_ns + FILE_TIME_LAG_NS >= request->started_ns &&
	       (request->ended_ns == 0 || written_ns <= request->ended_ns + PERF_MAP_LAST_WRITE_NS);
}

static bool find_in(const struct perf_map_request *request, int directory, struct found_file *file)
{
	char name[PROC_PATH_MAX];

	snprintf(name, sizeof(name), "perf-%" PRIu32 ".map", request->owner.inner_pid);
	return accept_file(request, found_file_open_path(directory, name, O_NOFOLLOW), file);
}

static int open_tmp(uint32_t task)
{
	_cleanup_close_ int root_fd = found_file_open_root(task);

	return found_file_open_path(root_fd, "/tmp", O_DIRECTORY);
}

static bool find_in_tmp_of(const struct perf_map_request *request, uint32_t task,
                           struct found_file *file)
{
	_cleanup_close_ int directory = open_tmp(task);

	return find_in(request, directory, file);
}

static bool is_thread_of(uint32_t pid, uint32_t task)
{
	char path[PROC_PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task/%" PRIu32, pid, task);
	return access(path, F_OK) == 0;
}

/* Sets the owner too. A main thread that has exited has no root directory, so each task is tried.
 */
static int open_tmp_of_process(struct perf_map_request *request,
                               const uint32_t tasks[static READER_TASKS_MAX])
{
	int directory = -1;

	for (size_t i = 0; directory < 0 && i < READER_TASKS_MAX; i++)
		if (tasks[i] != 0 && is_thread_of(request->pid, tasks[i]) &&
		    read_owner(tasks[i], &request->owner))
			directory = open_tmp(tasks[i]);
	if (request->owner.inner_pid == 0 && assume_parents_owner(request))
		return open_tmp(request->parent_pid);
	return directory;
}

static bool find_map(const struct perf_map_request *request, int directory,
                     const int held[static READER_FDS], struct found_file *ret)
{
	/* A runtime may have put a new file in place of the one that is held, or deleted it. */
	if (find_in(request, directory, ret) || find_in(request, held[READER_FD_DIRECTORY], ret) ||
	    accept_file(request, fcntl(held[READER_FD_FILE], F_DUPFD_CLOEXEC, 0), ret))
		return true;
	return request->ended_ns > 0 && request->owner.inner_pid == request->pid &&
	       (find_in_tmp_of(request, FOUND_FILE_HOST_TASK, ret) ||
	        find_in_tmp_of(request, FOUND_FILE_OWN_TASK, ret));
}

/* The ancestor may go on writing after the fork has ended. */
static bool find_origins_map(const struct perf_map_request *request, int directory,
                             const int held[static READER_FDS], struct found_file *ret)
{
	const uint32_t pid = request->origin.pid;
	struct perf_map_request origin = { .pid = pid,
		                           .owner.inner_pid = pid,
		                           .started_ns = request->origin.started_ns };

	if (pid == 0 || (request->owner.inner_pid != request->pid &&
	                 (!read_owner(pid, &origin.owner) || origin.owner.inner_pid == pid)))
		return false;
	origin.owner.uid = request->owner.uid;
	return find_in(&origin, directory, ret) || find_in(&origin, held[READER_FD_DIRECTORY], ret);
}

bool perf_map_search(struct perf_map_request *request,
                     const uint32_t tasks[static READER_TASKS_MAX],
                     const int held[static READER_FDS], int *ret_directory, struct found_file *ret)
{
	*ret_directory = open_tmp_of_process(request, tasks);
	if (request->owner.inner_pid == 0)
		return false;

	/* The ancestor's map is never held, so that it cannot be taken for the process's own. */
	return find_map(request, *ret_directory, held, ret) ||
	       (request->wants_text && find_origins_map(request, *ret_directory, held, ret));
}

uint64_t perf_map_file_key(const struct found_file *file)
{
	const struct statx *status = &file->status;
	const uint64_t device = (uint64_t)status->stx_dev_major << 32 | status->stx_dev_minor;
	const bool has_btime = status->stx_mask & STATX_BTIME;

	return hash_add(hash_add(hash_add(0, device), status->stx_ino),
	                has_btime ? found_file_stamp_ns(status->stx_btime) : 0);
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

		if (n < 0)
			return error_errno();

		const int r = compress_chunk(context, (ZSTD_inBuffer){ chunk, (size_t)n, 0 }, out);

		if (r < 0)
			return r;
		if (out->length > size_max)
			return -EFBIG;
		if (n == 0)
			return 0;
		total += (size_t)n;
	}
}
