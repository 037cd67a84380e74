#include "daemon/history/write-queue.h"

#include "daemon/base/log.h"
#include "daemon/base/self-exec.h"
#include "lib/base/array.h"
#include "lib/base/capability.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* A writer that has a batch, and for so long neither answers nor runs, is waiting for the disk. */
#define HANG_NS (3 * NS_PER_S)
#define DRAIN_NS (10 * NS_PER_S)

enum {
	QUEUE_BYTES_MAX = 64 * 1024 * 1024,
	/* While the disk fails, which may go on for long. */
	FAILING_BYTES_MAX = 16 * 1024 * 1024,
	/* How many bytes of cgroups a dropped batch may leave to the next. */
	INHERITED_BYTES_MAX = 1024 * 1024,
};

static size_t size_of(const struct queued_batch *queued)
{
	return sizeof(*queued) + queued->batch.cgroups.capacity + queued->batch.blocks.capacity;
}

static void remove_batch(struct write_queue *queue, struct queued_batch *queued)
{
	queue->bytes -= size_of(queued);
	TAILQ_REMOVE(&queue->batches, queued, link);
	history_batch_deinit(&queued->batch);
	free(queued);
}

static void count_loss(struct write_queue *queue, const struct history_batch *batch)
{
	queue->n_losses++;
	queue->n_lost += batch->interval.extra == 0;
}

/* Later batches may be about cgroups that only this one has described. */
static void drop_batch(struct write_queue *queue, struct queued_batch *queued)
{
	struct queued_batch *next = TAILQ_NEXT(queued, link);
	struct buffer *cgroups = &queued->batch.cgroups;

	count_loss(queue, &queued->batch);
	if (next && cgroups->length > 0 && cgroups->length < INHERITED_BYTES_MAX) {
		const struct buffer own = next->batch.cgroups;

		queue->bytes -= cgroups->capacity;
		buffer_append(cgroups, buffer_text(&own), own.length);
		queue->bytes += cgroups->capacity;
		if (!cgroups->failed) {
			next->batch.cgroups = *cgroups;
			*cgroups = own;
		}
	}
	remove_batch(queue, queued);
}

static void set_result(struct write_queue *queue, int result, const struct pmud_error *error)
{
	if (result < 0 && result != queue->report.result)
		log_warning("the history is not being written: %s", error->message);
	if (result == 0 && queue->report.result < 0)
		log_info("the history is being written again");
	queue->report.result = result;
	queue->report.error = *error;
	queue->has_answered = true;
}

static void set_idle(struct write_queue *queue)
{
	if (queue->hangs)
		log_info("the history's disk answers again");
	queue->busy = queue->hangs = false;
	if (queue->watchdog)
		event_del(queue->watchdog);
}

/* The watchdog calls it again until the writer has been reaped. */
static void disconnect(struct write_queue *queue)
{
	loop_remove(TAKE(queue->readable));
	loop_remove(TAKE(queue->writable));
	closep(&queue->fd);
	queue->n_received = 0;
	set_idle(queue);
	if (queue->pid > 0 && waitpid(queue->pid, NULL, WNOHANG) != 0)
		queue->pid = 0;
	if (queue->pid > 0)
		loop_schedule(queue->watchdog, NS_PER_S / 2);
}

static void fail(struct write_queue *queue, int code, const char *what)
{
	struct pmud_error error;

	error_format(&error, "%s: %s", what, strerror(-code));
	set_result(queue, -ECHILD, &error);
	disconnect(queue);
}

/* Returns whether there is more to send. */
static bool send_more(struct write_queue *queue)
{
	const struct history_batch *batch = &TAILQ_FIRST(&queue->batches)->batch;
	const struct iovec parts[] = { { &queue->request, sizeof(queue->request) },
		                       { batch->cgroups.data, batch->cgroups.length },
		                       { batch->blocks.data, batch->blocks.length } };
	size_t start = 0;

	for (const struct iovec *part = parts; part < parts + ARRAY_SIZE(parts); part++) {
		while (queue->n_sent < start + part->iov_len) {
			const size_t done = queue->n_sent - start;
			const ssize_t n = send(queue->fd, (char *)part->iov_base + done,
			                       part->iov_len - done, MSG_DONTWAIT | MSG_NOSIGNAL);

			/* A writer that has ended is noticed by reading. */
			if (n < 0)
				return errno == EAGAIN || errno == EINTR;
			queue->n_sent += (size_t)n;
		}
		start += part->iov_len;
	}
	return false;
}

static void on_writable(evutil_socket_t fd, short what, void *userdata)
{
	struct write_queue *queue = userdata;

	if (queue->busy && send_more(queue))
		event_add(queue->writable, NULL);
}

static void send_next(struct write_queue *queue)
{
	const struct queued_batch *first = TAILQ_FIRST(&queue->batches);

	if (!first)
		return;
	/* This clears the padding too. */
	memset(&queue->request, 0, sizeof(queue->request));
	queue->request.interval = first->batch.interval;
	queue->request.limits = queue->limits;
	queue->request.cgroups_size = first->batch.cgroups.length;
	queue->request.blocks_size = first->batch.blocks.length;
	queue->request.check = queue->flags->met_damage;
	queue->flags->met_damage = false;

	queue->n_sent = 0;
	queue->busy = true;
	queue->alive_ns = clock_now_ns(CLOCK_MONOTONIC);
	loop_schedule(queue->watchdog, NS_PER_S / 2);
	on_writable(queue->fd, EV_WRITE, queue);
}

/* The writer sees the end of its input, finishes, and closes its end. */
static void end_if_closing(struct write_queue *queue)
{
	if (!queue->closing || queue->busy)
		return;
	while (!TAILQ_EMPTY(&queue->batches)) {
		count_loss(queue, &TAILQ_FIRST(&queue->batches)->batch);
		remove_batch(queue, TAILQ_FIRST(&queue->batches));
	}
	if (queue->fd >= 0)
		shutdown(queue->fd, SHUT_WR);
	queue->closed = true;
}

static void handle_report(struct write_queue *queue, struct writer_report report)
{
	if (report.set_aside.message[0] != '\0' &&
	    !text_equal(report.set_aside.message, queue->report.set_aside.message))
		log_warning("%s", report.set_aside.message);
	if (report.is_answer)
		set_result(queue, report.result, &report.error);
	report.result = queue->report.result;
	report.error = queue->report.error;
	queue->report = report;
	queue->n_losses += report.replaced && queue->has_written;
	queue->flags->log_held = report.log_held;
	if (!report.is_answer || !queue->busy)
		return;

	set_idle(queue);
	queue->has_written |= report.result == 0;
	if (report.result == 0)
		remove_batch(queue, TAILQ_FIRST(&queue->batches));
	else if (report.result == -EFBIG)
		drop_batch(queue, TAILQ_FIRST(&queue->batches));
	if (report.result == 0)
		send_next(queue);
	end_if_closing(queue);
}

static void on_readable(evutil_socket_t fd, short what, void *userdata)
{
	struct write_queue *queue = userdata;
	const ssize_t n = recv(fd, (char *)&queue->incoming + queue->n_received,
	                       sizeof(queue->incoming) - queue->n_received, MSG_DONTWAIT);

	if (n < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (n <= 0 && queue->closed) {
		disconnect(queue);
	} else if (n <= 0) {
		fail(queue, n < 0 ? error_errno() : -EPIPE, "the process that writes it has ended");
	} else if ((queue->n_received += (size_t)n) == sizeof(queue->incoming)) {
		queue->n_received = 0;
		handle_report(queue, queue->incoming);
	}
}

static void on_watchdog(evutil_socket_t fd, short what, void *userdata)
{
	struct write_queue *queue = userdata;
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	clockid_t clock = 0;
	const uint64_t cpu_ns =
		clock_getcpuclockid(queue->pid, &clock) == 0 ? clock_now_ns(clock) : 0;

	if (queue->fd < 0) {
		disconnect(queue);
		return;
	}
	if (cpu_ns != queue->cpu_ns)
		queue->alive_ns = now_ns;
	queue->cpu_ns = cpu_ns;
	if (!queue->hangs && now_ns - queue->alive_ns >= HANG_NS) {
		queue->hangs = true;
		log_warning("the history is not being written: the disk of %s does not answer",
		            queue->directory);
	}
}

/* Its signals stay blocked: it ends when the daemon has, after the last batch. */
static int start_writer(struct write_queue *queue)
{
	/* For the names of the kernel's functions. */
	static const uint32_t capabilities[] = { CAP_SYSLOG };
	const struct self_exec program = {
		.name = WRITER_NAME,
		.socket_type = SOCK_STREAM,
		.socket_fd = WRITER_SOCKET,
		.capabilities = capabilities,
		.n_capabilities = ARRAY_SIZE(capabilities),
		.argument = queue->directory,
	};
	const pid_t pid = self_exec_start(&program, &queue->fd);

	if (pid < 0)
		return pid;
	queue->pid = pid;
	queue->closed = false;
	queue->readable =
		loop_add(queue->base, queue->fd, EV_READ | EV_PERSIST, 0, on_readable, queue);
	queue->writable = event_new(queue->base, queue->fd, EV_WRITE, on_writable, queue);
	return queue->readable && queue->writable ? 0 : -ENOMEM;
}

static void make_room(struct write_queue *queue)
{
	const size_t most =
		queue->hangs || queue->report.result < 0 ? FAILING_BYTES_MAX : QUEUE_BYTES_MAX;

	while (queue->bytes > most) {
		struct queued_batch *oldest = TAILQ_FIRST(&queue->batches);

		if (queue->busy)
			oldest = TAILQ_NEXT(oldest, link);
		if (!oldest || !TAILQ_NEXT(oldest, link))
			break;
		drop_batch(queue, oldest);
	}
}

void write_queue_add(struct write_queue *queue, struct history_batch *batch)
{
	const bool is_whole = !batch->cgroups.failed && !batch->blocks.failed;
	struct queued_batch *queued = is_whole ? malloc(sizeof(*queued)) : NULL;

	if (queued) {
		queued->batch = *batch;
		TAILQ_INSERT_TAIL(&queue->batches, queued, link);
		queue->bytes += size_of(queued);
	} else {
		count_loss(queue, batch);
		history_batch_deinit(batch);
	}
	*batch = (struct history_batch){};
	queue->closing = false;
	make_room(queue);

	/* The last writer is reaped before there is another. */
	if (queue->fd < 0)
		disconnect(queue);

	const int r = queue->pid == 0 ? start_writer(queue) : 0;

	if (r < 0)
		fail(queue, r, "cannot start the process that writes it");
	if (queue->fd >= 0 && !queue->closed && !queue->busy)
		send_next(queue);
}

void write_queue_close(struct write_queue *queue)
{
	queue->closing = true;
	end_if_closing(queue);
}

void write_queue_drain(struct write_queue *queue)
{
	const uint64_t end_ns = clock_now_ns(CLOCK_MONOTONIC) + DRAIN_NS;

	write_queue_close(queue);
	if (!queue->busy)
		queue->alive_ns = clock_now_ns(CLOCK_MONOTONIC);
	while (queue->fd >= 0 && !queue->hangs && clock_now_ns(CLOCK_MONOTONIC) < end_ns) {
		const bool sending = queue->busy && send_more(queue);
		struct pollfd writer = { queue->fd, sending ? POLLIN | POLLOUT : POLLIN, 0 };

		poll(&writer, 1, 100);
		on_watchdog(-1, 0, queue);
		on_readable(queue->fd, EV_READ, queue);
	}
	if (queue->fd >= 0)
		kill(queue->pid, SIGKILL);
}

int write_queue_init(struct write_queue *queue, struct event_base *base, const char *directory)
{
	void *flags = mmap(NULL, sizeof(*queue->flags), PROT_READ | PROT_WRITE,
	                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	*queue = (struct write_queue){
		.base = base,
		.directory = directory,
		.flags = flags == MAP_FAILED ? NULL : flags,
		.fd = -1,
		.watchdog = event_new(base, -1, EV_PERSIST, on_watchdog, queue),
	};
	TAILQ_INIT(&queue->batches);
	return queue->flags && queue->watchdog ? 0 : -ENOMEM;
}

void write_queue_deinit(struct write_queue *queue)
{
	queue->hangs = false;
	disconnect(queue);
	loop_remove(queue->watchdog);
	while (!TAILQ_EMPTY(&queue->batches))
		remove_batch(queue, TAILQ_FIRST(&queue->batches));
	if (queue->flags)
		munmap(queue->flags, sizeof(*queue->flags));
}
