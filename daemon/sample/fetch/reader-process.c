#include "daemon/sample/fetch/reader-process.h"

#include "daemon/base/self-exec.h"
#include "daemon/sample/protocol/reader-socket.h"
#include "lib/base/array.h"
#include "lib/base/capability.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <limits.h>
#include <string.h>
#include <sys/socket.h>

int reader_process_spawn(struct reader_process *reader)
{
	static const uint32_t needed[] = { CAP_CHECKPOINT_RESTORE, CAP_DAC_READ_SEARCH,
		                           CAP_DAC_OVERRIDE, CAP_SYS_PTRACE };
	static const struct self_exec program = {
		.name = READER_NAME,
		.socket_type = SOCK_STREAM,
		.socket_fd = READER_SOCKET,
		.capabilities = needed,
		.n_capabilities = ARRAY_SIZE(needed),
	};
	int fd = -1;
	const pid_t pid = self_exec_start(&program, &fd);

	if (pid < 0)
		return pid;
	*reader = (struct reader_process){
		.state = READER_IDLE,
		.pid = pid,
		.fd = fd,
		.since_ns = clock_now_ns(CLOCK_MONOTONIC),
		.result = READ_RESULT_EMPTY,
	};
	return 0;
}

static int send_answer(const struct reader_process *reader, uint8_t answer)
{
	return send(reader->fd, &answer, 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1 ? 0 : -ECHILD;
}

int reader_process_send_job(struct reader_process *reader, struct read_job *job)
{
	int *fds = job->fds ? job->fds : (int[]){ -1, -1 };

	if (job->ops->start)
		job->ops->start(job);
	job->is_deferred = job->is_file_closed = false;
	job->request.fds = reader_fds_mask(fds);
	job->request.path_size = job->path ? (uint32_t)strnlen(job->path, PATH_MAX - 1) : 0;
	reader->state = READER_BUSY;
	reader->job = job;
	reader->cgroup = job->cgroup;
	reader->resource = job->resource;
	reader->has_opened = false;
	reader->since_ns = reader->message_ns = clock_now_ns(CLOCK_MONOTONIC);

	const struct iovec parts[] = { { &job->request, sizeof(job->request) },
		                       { (void *)job->path, job->request.path_size } };
	const ssize_t n =
		reader_socket_send(reader->fd, parts, ARRAY_SIZE(parts), fds, MSG_DONTWAIT);

	if (n != (ssize_t)(parts[0].iov_len + parts[1].iov_len))
		return -ECHILD;
	if (job->request.job != READER_CLOSE)
		return 0;

	/* The reader has copies now, so these are not the last closes, which can block. */
	reader_fds_close(fds);
	return send_answer(reader, true);
}

/* Returns as reader_process_receive() does, or 0 if more may have arrived already. */
static int handle_message(struct reader_process *reader)
{
	struct read_job *job = reader->job;
	struct read_result *result = &reader->result;
	const struct reader_message *message = &result->message;

	if (message->type == READER_DONE) {
		reader_fds_place(result->fds, message->fds);
		result->bytes = malloc(message->size + 1);
		if (!result->bytes)
			return -ENOMEM;
		result->bytes[message->size] = '\0';
		if (message->is_expected) {
			job->is_file_closed = true;
			job->ops->found(job, &message->found);
		}
		return message->size == 0;
	}

	/* The daemon may have been slow to read this, so the reader's timeout starts again. */
	reader->message_ns = clock_now_ns(CLOCK_MONOTONIC);
	if (message->type == READER_OPENED) {
		reader->has_opened = true;
		return 0;
	}
	return send_answer(reader, job->ops->found(job, &message->found)) < 0 ? -ECHILD : -EAGAIN;
}

int reader_process_receive(struct reader_process *reader)
{
	struct read_result *result = &reader->result;
	int r = 0;

	while (r == 0) {
		const bool is_message = !result->bytes;
		char *into = is_message ? (char *)&result->message : result->bytes;
		const size_t size = is_message ? sizeof(result->message) : result->message.size;
		const ssize_t n =
			reader_socket_receive(reader->fd, into + reader->n_received,
		                              size - reader->n_received, result->fds, MSG_DONTWAIT);

		if (n <= 0 || !reader->job)
			return n == -EAGAIN ? -EAGAIN : -ECHILD;
		reader->n_received += (size_t)n;
		if (reader->n_received < size)
			return -EAGAIN;
		reader->n_received = 0;
		r = is_message ? handle_message(reader) : 1;
	}
	return r;
}
