#include "daemon/sample/reader/reader.h"

#include "daemon/base/privileges.h"
#include "daemon/sample/reader/dso-search.h"
#include "daemon/sample/reader/perf-map.h"
#include "daemon/sample/reader/socket.h"
#include "lib/base/array.h"
#include "lib/base/capability.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/symbol/parser-client.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

enum {
	SOCKET_FD = STDIN_FILENO,
	PROC_PATH_MAX = 64
};

struct work {
	struct reader_request request;
	char path[PATH_MAX];
	int given[READER_FDS];
	/* What READER_DONE says and carries. */
	struct reader_message done;
	int found[READER_FDS];
	struct buffer bytes;
};

static void send_all(const void *bytes, size_t size, const int fds[static READER_FDS])
{
	for (struct iovec rest = { (void *)bytes, size }; rest.iov_len > 0;) {
		const ssize_t n = reader_socket_send(SOCKET_FD, &rest, 1, fds, 0);

		if (n < 0)
			_exit(EXIT_FAILURE);
		rest = (struct iovec){ (char *)rest.iov_base + n, rest.iov_len - (size_t)n };
	}
}

static void send_bytes(const void *bytes, size_t size)
{
	send_all(bytes, size, (int[]){ -1, -1 });
}

/* The daemon ends a reader by hanging up. */
static void receive_all(void *bytes, size_t size, int fds[static READER_FDS])
{
	if (size > 0 &&
	    reader_socket_receive(SOCKET_FD, bytes, size, fds, MSG_WAITALL) != (ssize_t)size)
		_exit(EXIT_SUCCESS);
}

static bool receive_answer(void)
{
	char answer = 0;

	receive_all(&answer, 1, (int[]){ -1, -1 });
	return answer != 0;
}

static void tell_opened(void)
{
	send_bytes(&(struct reader_message){ .type = READER_OPENED },
	           sizeof(struct reader_message));
}

static int read_maps(struct work *work)
{
	int failure = -ESRCH;

	for (size_t i = 0; i < READER_TASKS_MAX; i++) {
		const uint32_t task = work->request.tasks[i];
		_cleanup_free_ char *lines = NULL;
		char path[PROC_PATH_MAX];

		snprintf(path, sizeof(path), "/proc/%" PRIu32 "/maps", task);

		const int r = task ? file_read(AT_FDCWD, path, READER_MAPS_SIZE_MAX, &lines, NULL)
		                   : -ESRCH;

		if (error_is_shortage(r))
			failure = r;
		/* A task that has let go of its memory has an empty file. */
		if (r < 0 || *lines == '\0')
			continue;
		work->done.maps.task = task;
		work->done.maps.time_ns = clock_now_ns(CLOCK_MONOTONIC);
		buffer_puts(&work->bytes, lines);
		return 0;
	}
	return failure;
}

static int parser_failure(int code)
{
	/* The daemon keeps the first for a file system, and the second for what is no ELF file. */
	if (code == -ETIMEDOUT)
		return -ETIME;
	return code == -ENOEXEC ? -EBADMSG : code;
}

/* Lets go of the file before its source lines are decoded, which can take seconds. */
static int make_extract(struct work *work, struct sighting *file)
{
	_cleanup_(parser_client_deinit) struct parser_client parser = {};
	_cleanup_(buffer_deinit) struct buffer frame = {};
	_cleanup_close_ int fd = sighting_open(file);
	const size_t size_max = work->request.size_max;
	char magic[SELFMAG];

	if (fd < 0)
		return fd;

	const ssize_t n = pread(fd, magic, sizeof(magic), 0);

	if (n < 0)
		return error_errno();
	if (n != sizeof(magic) || memcmp(magic, ELFMAG, sizeof(magic)) != 0)
		return -ENOEXEC;
	tell_opened();

	const int r = parser_client_call(&parser,
	                                 &(struct parser_request){ .job = PARSER_EXTRACT_SYMBOLS },
	                                 fd, -1, NULL, &frame, NULL);

	if (!sighting_is_intact(file))
		return -ESTALE;
	if (r < 0)
		return parser_failure(r);
	buffer_puts(&work->bytes, EXTRACT_MAGIC);
	buffer_append(&work->bytes, frame.data, frame.length);
	if (work->bytes.length > size_max)
		return -EFBIG;

	sighting_deinit(file);

	const struct parser_request request = {
		.job = PARSER_EXTRACT_LINES,
		.modified = { file->status.stx_mtime.tv_sec, file->status.stx_mtime.tv_nsec },
	};
	const int lines = parser_client_call_and_close(&parser, &request, take_fd(&fd), &frame);

	if (lines >= 0 && frame.length <= size_max - work->bytes.length)
		buffer_append(&work->bytes, frame.data, frame.length);
	return error_is_shortage(lines) ? lines : 0;
}

static int read_binary(struct work *work)
{
	_cleanup_(sighting_deinit) struct sighting file = SIGHTING_EMPTY;
	struct reader_message message = { .type = READER_FOUND };

	if (!binary_search(&work->request, work->path, &file, &message.found))
		return -ENOENT;
	if (memcmp(&message.found.id, &work->request.binary.expected, sizeof(message.found.id)) ==
	    0) {
		work->done.found = message.found;
		work->done.is_expected = true;
		return 0;
	}
	send_bytes(&message, sizeof(message));
	return receive_answer() ? make_extract(work, &file) : 0;
}

static int read_perf_map(struct work *work)
{
	_cleanup_(sighting_deinit) struct sighting file = SIGHTING_EMPTY;
	_cleanup_close_ int directory = -1;
	struct perf_map_query *query = &work->request.perf_map;
	const bool is_found =
		perf_map_search(query, work->request.tasks[0], work->given, &directory, &file);

	work->done.perf_map.owner = query->owner;
	if (!query->wants_text) {
		if (work->given[READER_FD_DIRECTORY] < 0)
			work->found[READER_FD_DIRECTORY] = take_fd(&directory);
		if (is_found && work->given[READER_FD_FILE] < 0)
			work->found[READER_FD_FILE] = take_fd(&file.fd);
		return 0;
	}

	_cleanup_close_ int fd = is_found ? sighting_open(&file) : -ENOENT;

	if (fd < 0)
		return fd;
	tell_opened();
	work->done.perf_map.file_key = perf_map_file_key(&file);
	return perf_map_compress(fd, work->request.size_max, &work->bytes);
}

static int await_daemon(struct work *work)
{
	receive_answer();
	return 0;
}

static int (*const jobs[])(struct work *) = {
	[READER_MAPS] = read_maps,
	[READER_BINARY] = read_binary,
	[READER_PERF_MAP] = read_perf_map,
	[READER_CLOSE] = await_daemon,
};

static void serve(void)
{
	struct work work = { .given = { -1, -1 }, .found = { -1, -1 }, .done.type = READER_DONE };

	receive_all(&work.request, sizeof(work.request), work.given);
	reader_fds_place(work.given, work.request.fds);
	receive_all(work.path, MIN(work.request.path_size, sizeof(work.path) - 1), work.given);

	const int r = jobs[work.request.job](&work);

	for (size_t i = 0; i < READER_FDS; i++)
		closep(&work.given[i]);
	work.done.code = r < 0 ? r : buffer_status(&work.bytes);
	work.done.size = work.done.code < 0 ? 0 : work.bytes.length;
	work.done.digest = hash_add_text(0, work.bytes.data, work.done.size);
	work.done.fds = reader_fds_mask(work.found);
	send_all(&work.done, sizeof(work.done), work.found);
	send_bytes(work.bytes.data, work.done.size);
	for (size_t i = 0; i < READER_FDS; i++)
		closep(&work.found[i]);
	buffer_deinit(&work.bytes);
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
		serve();
}

static _Noreturn void become_reader(int fd)
{
	static const uint32_t needed[] = { CAP_CHECKPOINT_RESTORE, CAP_DAC_READ_SEARCH,
		                           CAP_DAC_OVERRIDE, CAP_SYS_PTRACE };

	/* Those that the daemon lacks are named in its status. */
	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		capability_keep_through_exec(needed[i]);
	if (dup2(fd, SOCKET_FD) == SOCKET_FD && fcntl(SOCKET_FD, F_SETFD, 0) == 0 &&
	    close_range(STDERR_FILENO + 1, UINT32_MAX, 0) == 0)
		execve("/proc/self/exe", (char *[]){ READER_NAME, NULL }, (char *[]){ NULL });
	_exit(EXIT_FAILURE);
}

int reader_spawn(pid_t *ret_pid)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno();

	_cleanup_close_ int ours = ends[0];
	_cleanup_close_ int theirs = ends[1];
	sigset_t all;
	sigset_t mask;

	/* Before the exec a signal would go to the daemon's loop. A reader needs none but SIGKILL.
	 */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &mask);

	const pid_t pid = fork();
	const int r = pid < 0 ? error_errno() : 0;

	if (pid == 0)
		become_reader(theirs);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	if (r < 0)
		return r;
	*ret_pid = pid;
	return take_fd(&ours);
}
