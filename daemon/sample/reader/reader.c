#include "daemon/sample/reader/reader.h"

#include "daemon/base/privileges.h"
#include "daemon/sample/protocol/proc-maps.h"
#include "daemon/sample/protocol/reader-socket.h"
#include "daemon/sample/reader/debug-file.h"
#include "daemon/sample/reader/dso-search.h"
#include "daemon/sample/reader/perf-map.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/symbol/own-vdso.h"
#include "lib/symbol/parser-client.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>

struct current_job {
	struct reader_request request;
	char path[PATH_MAX];
	/* The descriptors that came with the request. */
	int given[READER_FDS];
	/* READER_DONE, and the descriptors and bytes that go with it. */
	struct reader_message done;
	int found[READER_FDS];
	struct buffer bytes;
};

static void send_all(const void *bytes, size_t size, const int fds[static READER_FDS])
{
	for (struct iovec rest = { (void *)bytes, size }; rest.iov_len > 0;) {
		const ssize_t n = reader_socket_send(READER_SOCKET, &rest, 1, fds, 0);

		if (n < 0)
			_exit(EXIT_FAILURE);
		rest = (struct iovec){ (char *)rest.iov_base + n, rest.iov_len - (size_t)n };
	}
}

static void send_bytes(const void *bytes, size_t size)
{
	send_all(bytes, size, (int[]){ -1, -1 });
}

/* Exits at end of file: the daemon ends a reader by closing the socket. */
static void receive_all(void *bytes, size_t size, int fds[static READER_FDS])
{
	if (size > 0 &&
	    reader_socket_receive(READER_SOCKET, bytes, size, fds, MSG_WAITALL) != (ssize_t)size)
		_exit(EXIT_SUCCESS);
}

static bool receive_answer(void)
{
	char answer = 0;

	receive_all(&answer, 1, (int[]){ -1, -1 });
	return answer != 0;
}

static void send_opened(void)
{
	send_bytes(&(struct reader_message){ .type = READER_OPENED },
	           sizeof(struct reader_message));
}

static int read_maps(struct current_job *job)
{
	int failure = -ESRCH;

	for (size_t i = 0; i < READER_TASKS_MAX; i++) {
		const uint32_t task = job->request.tasks[i];
		_cleanup_free_ char *lines = NULL;
		char path[PROC_PATH_MAX];

		snprintf(path, sizeof(path), "/proc/%" PRIu32 "/maps", task);

		const int r =
			task ? file_read(AT_FDCWD, path, PROC_MAPS_SIZE_MAX, &lines, NULL) : -ESRCH;

		if (error_is_shortage(r))
			failure = r;
		/* The file is empty for a task that has released its memory. */
		if (r < 0 || *lines == '\0')
			continue;
		job->done.maps.task = task;
		job->done.maps.time_ns = clock_now_ns(CLOCK_MONOTONIC);
		buffer_puts(&job->bytes, lines);
		return 0;
	}
	return failure;
}

static int parser_failure(int code)
{
	/* To the daemon, -ETIMEDOUT is a hung file system, and -ENOEXEC a file that is not ELF. */
	if (code == -ETIMEDOUT)
		return -ETIME;
	return code == -ENOEXEC ? -EBADMSG : code;
}

/* Takes the result of opening a file. If that is an ELF file, it tells the daemon that it is open.
 */
static int check_opened(int fd)
{
	char magic[SELFMAG];

	if (fd < 0)
		return fd;

	const ssize_t n = pread(fd, magic, sizeof(magic), 0);

	if (n < 0)
		return error_errno();
	if (n != sizeof(magic) || memcmp(magic, ELFMAG, sizeof(magic)) != 0)
		return -ENOEXEC;
	send_opened();
	return 0;
}

/* The file is closed before its source lines are decoded, which can take seconds. */
static int make_extract(struct current_job *job, struct parser_client *parser,
                        struct found_file *file, struct found_file *debug)
{
	_cleanup_(buffer_deinit) struct buffer frame = {};
	_cleanup_close_ int fd = found_file_open(file);
	_cleanup_close_ int debug_fd = debug->fd >= 0 ? found_file_open(debug) : -1;
	const struct parser_request symbols = { .op = PARSER_EXTRACT_SYMBOLS };
	const size_t size_max = job->request.size_max;
	int r = check_opened(fd);

	if (r < 0)
		return r;
	r = parser_client_call(parser, &symbols, fd, debug_fd, NULL, &frame, NULL);

	/* A debug file that is bad or too large must not cost the names in the DSO itself. */
	if (debug_fd >= 0 && (r < 0 || frame.length + sizeof(EXTRACT_MAGIC) > size_max ||
	                      !found_file_is_intact(debug))) {
		closep(&debug_fd);
		r = parser_client_call(parser, &symbols, fd, -1, NULL, &frame, NULL);
	}
	if (!found_file_is_intact(file))
		return -ESTALE;
	if (r < 0)
		return parser_failure(r);
	buffer_puts(&job->bytes, EXTRACT_MAGIC);
	buffer_append(&job->bytes, frame.data, frame.length);
	if (job->bytes.length > size_max)
		return -EFBIG;

	const struct statx_timestamp modified = (debug_fd >= 0 ? debug : file)->status.stx_mtime;

	found_file_deinit(file);
	found_file_deinit(debug);
	if (debug_fd >= 0) {
		close(fd);
		fd = take_fd(&debug_fd);
	}

	const struct parser_request request = {
		.op = PARSER_EXTRACT_LINES,
		.modified = { modified.tv_sec, modified.tv_nsec },
	};
	const int lines = parser_client_call_and_close(parser, &request, take_fd(&fd), &frame);

	if (lines >= 0 && frame.length <= size_max - job->bytes.length)
		buffer_append(&job->bytes, frame.data, frame.length);
	return error_is_shortage(lines) ? lines : 0;
}

static int make_table(struct current_job *job, struct parser_client *parser, int fd, int debug_fd)
{
	const uint64_t range[] = { job->request.dso.table_start, job->request.dso.table_end };
	const struct parser_request request = { .op = PARSER_UNWIND_TABLE, .n_offsets = 2 };
	int r = check_opened(fd);

	if (r < 0)
		return r;
	r = parser_client_call(parser, &request, fd, debug_fd, range, &job->bytes, NULL);

	/* A bad debug file must not cost the rules in the DSO itself. */
	if (r < 0 && debug_fd >= 0)
		r = parser_client_call(parser, &request, fd, -1, range, &job->bytes, NULL);
	if (r < 0)
		return parser_failure(r);
	return job->bytes.length == 0 || job->bytes.length > job->request.size_max ? -EFBIG : 0;
}

static int make_file_table(struct current_job *job, struct parser_client *parser,
                           const struct found_file *file, const struct found_file *debug)
{
	_cleanup_close_ int fd = found_file_open(file);
	_cleanup_close_ int debug_fd = debug->fd >= 0 ? found_file_open(debug) : -1;
	const int r = make_table(job, parser, fd, MAX(debug_fd, -1));

	return found_file_is_intact(file) ? r : -ESTALE;
}

static int read_vdso(struct current_job *job)
{
	_cleanup_(parser_client_deinit) struct parser_client parser = {};
	_cleanup_close_ int fd = own_vdso_open();

	send_bytes(&(struct reader_message){ .type = READER_FOUND }, sizeof(struct reader_message));
	return receive_answer() ? make_table(job, &parser, fd, -1) : 0;
}

static int read_dso(struct current_job *job)
{
	_cleanup_(found_file_deinit) struct found_file file = FOUND_FILE_EMPTY;
	_cleanup_(found_file_deinit) struct found_file debug = FOUND_FILE_EMPTY;
	_cleanup_(parser_client_deinit) struct parser_client parser = {};
	struct reader_message message = { .type = READER_FOUND };

	if (!dso_search(&job->request, job->path, &file, &message.found))
		return -ENOENT;
	debug_file_search(&job->request.dso, &file, &parser, &message.found.id, &debug);
	if (memcmp(&message.found.id, &job->request.dso.expected, sizeof(message.found.id)) == 0) {
		job->done.found = message.found;
		job->done.is_expected = true;
		return 0;
	}
	send_bytes(&message, sizeof(message));
	if (!receive_answer())
		return 0;
	return job->request.job == READER_DSO ? make_extract(job, &parser, &file, &debug)
	                                      : make_file_table(job, &parser, &file, &debug);
}

static bool is_held_perf_map(const struct current_job *job, const struct found_file *file)
{
	_cleanup_(found_file_deinit) struct found_file held = FOUND_FILE_EMPTY;

	return found_file_take(&held, fcntl(job->given[READER_FD_FILE], F_DUPFD_CLOEXEC, 0)) &&
	       perf_map_file_key(&held) == perf_map_file_key(file);
}

static int read_perf_map(struct current_job *job)
{
	_cleanup_(found_file_deinit) struct found_file file = FOUND_FILE_EMPTY;
	_cleanup_close_ int directory = -1;
	struct perf_map_request *request = &job->request.perf_map;
	const bool is_found =
		perf_map_search(request, job->request.tasks, job->given, &directory, &file);

	job->done.perf_map.owner = request->owner;
	if (!request->wants_text) {
		if (job->given[READER_FD_DIRECTORY] < 0)
			job->found[READER_FD_DIRECTORY] = take_fd(&directory);
		if (is_found && !is_held_perf_map(job, &file))
			job->found[READER_FD_FILE] = take_fd(&file.fd);
		return 0;
	}

	_cleanup_close_ int fd = is_found ? found_file_open(&file) : -ENOENT;

	if (fd < 0)
		return fd;
	send_opened();
	job->done.perf_map.file_key = perf_map_file_key(&file);
	return perf_map_compress(fd, job->request.size_max, &job->bytes);
}

static int run_job(struct current_job *job)
{
	switch (job->request.job) {
	case READER_MAPS:
		return read_maps(job);
	case READER_DSO:
	case READER_UNWIND_TABLE:
		return read_dso(job);
	case READER_VDSO_TABLE:
		return read_vdso(job);
	case READER_PERF_MAP:
		return read_perf_map(job);
	default:
		/* READER_CLOSE. The descriptors are closed after every job. */
		receive_answer();
		return 0;
	}
}

static void serve_job(void)
{
	struct current_job job = { .given = { -1, -1 },
		                   .found = { -1, -1 },
		                   .done.type = READER_DONE };

	receive_all(&job.request, sizeof(job.request), job.given);
	reader_fds_place(job.given, job.request.fds);
	receive_all(job.path, MIN(job.request.path_size, sizeof(job.path) - 1), job.given);

	const int r = run_job(&job);

	reader_fds_close(job.given);
	job.done.code = r < 0 ? r : buffer_status(&job.bytes);
	job.done.size = job.done.code < 0 ? 0 : job.bytes.length;
	job.done.digest = hash_add_text(0, job.bytes.data, job.done.size);
	job.done.fds = reader_fds_mask(job.found);
	send_all(&job.done, sizeof(job.done), job.found);
	send_bytes(job.bytes.data, job.done.size);
	reader_fds_close(job.found);
	buffer_deinit(&job.bytes);
}

void reader_enter(int argc, char **argv)
{
	if (argc != 1 || !text_equal(argv[0], READER_NAME))
		return;
	if (prctl(PR_SET_NAME, READER_NAME, 0, 0, 0) < 0 ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 ||
	    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) < 0 ||
	    privileges_drop_perf() < 0)
		_exit(EXIT_FAILURE);
	for (;;)
		serve_job();
}
