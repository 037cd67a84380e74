#include "daemon/sample/collect/readers.h"

#include "daemon/sample/collect/read-queue.h"
#include "daemon/sample/reader/reader.h"
#include "daemon/sample/reader/socket.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* A job that has run this long may be hung, and others start beside it. */
#define SLOW_NS (50 * NS_PER_MS)
#define SLOW_LARGE_NS (5 * NS_PER_S)
/* To find and open a file. Reading it gets a little more than the parser's two jobs may take. */
#define OPEN_TIMEOUT_NS (3 * NS_PER_S)
#define READ_TIMEOUT_NS (25 * NS_PER_S)
/* For so long after a timeout, the cgroup's jobs that need the same resource fail at once. */
#define HUNG_NS (10 * NS_PER_S)
#define IDLE_NS (10 * NS_PER_S)
#define CHECK_NS (250 * NS_PER_MS)

enum {
	/* Of the jobs that are not slow. */
	RUNNING_MAX = 2,
	CGROUP_READERS_MAX = 4,
	RESOURCE_READERS_MAX = 2,
	LARGE_FILES_MAX = 2,
	LARGE_FILE_SIZE = 16 * 1024 * 1024
};

enum reader_state {
	READER_ABSENT,
	READER_IDLE,
	READER_BUSY,
	/* It has no socket, and has not been reaped. One that is stuck still counts for its cgroup.
	 */
	READER_ENDING
};

struct reader {
	struct readers *readers;
	enum reader_state state;
	pid_t pid;
	int fd;
	struct event *readable;
	/* CLOCK_MONOTONIC: when it took on its job, or finished the last. */
	uint64_t since_ns;
	/* The same for its last message. */
	uint64_t heard_ns;

	struct read_job *job;
	struct cgroup_key cgroup;
	uint64_t resource;
	bool has_opened;
	struct read_result result;
	/* Of the message, and then of the bytes that follow it. */
	size_t n_received;
};

struct hung_resource {
	uint64_t cgroup_id;
	uint64_t resource;
	uint64_t until_ns;
};

struct readers {
	struct event_base *base;
	struct event *timer;
	struct read_queue queue;
	size_t limit;
	struct reader slots[READERS_MAX];
	/* Those past this many have never been used. */
	size_t n_slots;
	/* The oldest is overwritten. */
	struct hung_resource hung[READERS_MAX];
	size_t next_hung;
};

struct close_job {
	struct read_job job;
	int fds[READER_FDS];
};

#define FOR_EACH_READER(reader, readers)                                   \
	for (__typeof__ (&(readers)->slots[0])(reader) = (readers)->slots; \
	     (reader) < (readers)->slots + (readers)->n_slots; (reader)++)

#define RESULT_EMPTY ((struct read_result){ .fds = { -1, -1 } })

static void close_now(int fds[static READER_FDS])
{
	for (size_t i = 0; i < READER_FDS; i++)
		closep(&fds[i]);
}

static void fail_job(struct read_job *job, int code)
{
	struct read_result result = RESULT_EMPTY;

	result.message.code = code;
	job->ops->finish(job, &result);
}

static void end_job(struct reader *reader)
{
	struct read_result result = reader->result;
	struct read_job *job = TAKE(reader->job);
	const bool is_put_off = job->is_put_off && result.message.code >= 0;

	reader->result = RESULT_EMPTY;
	reader->since_ns = clock_now_ns(CLOCK_MONOTONIC);
	if (is_put_off)
		result.message.code = read_queue_add(&reader->readers->queue, job);
	if (!is_put_off || result.message.code < 0)
		job->ops->finish(job, &result);
	free(result.bytes);
	readers_close(reader->readers, reader->cgroup, result.fds);
}

/*
 * One that has opened its file is not killed. It has killed its parser by now, and as long as it
 * waits for that one it keeps the cgroup from getting more of them stuck.
 */
static void dismiss(struct reader *reader, int code)
{
	if (code != -ETIMEDOUT || !reader->has_opened)
		kill(reader->pid, SIGKILL);
	loop_remove(TAKE(reader->readable));
	closep(&reader->fd);
	reader->state = READER_ENDING;
	if (!reader->job) {
		reader->cgroup = (struct cgroup_key){};
		reader->resource = 0;
		return;
	}
	free(TAKE(reader->result.bytes));
	reader->result.message = (struct reader_message){ .code = code };
	end_job(reader);
}

static int answer(const struct reader *reader, bool yes)
{
	return send(reader->fd, &(uint8_t){ yes }, 1, MSG_DONTWAIT | MSG_NOSIGNAL) == 1 ? 0
	                                                                                : -ECHILD;
}

/* Returns 1 once the job is done, 0 if more may have come already, and otherwise -EAGAIN. */
static int take_message(struct reader *reader)
{
	struct read_result *result = &reader->result;
	const struct reader_message *message = &result->message;

	if (message->type == READER_DONE) {
		reader_fds_place(result->fds, message->fds);
		result->bytes = malloc(message->size + 1);
		if (!result->bytes)
			return -ENOMEM;
		result->bytes[message->size] = '\0';
		if (message->is_expected) {
			reader->job->has_let_go = true;
			reader->job->ops->found(reader->job, &message->found);
		}
		return message->size == 0;
	}
	/* The daemon may have been the slow one, so the reader's time begins again. */
	reader->heard_ns = clock_now_ns(CLOCK_MONOTONIC);
	if (message->type == READER_FOUND)
		return answer(reader, reader->job->ops->found(reader->job, &message->found)) < 0
		               ? -ECHILD
		               : -EAGAIN;
	reader->has_opened = true;
	return 0;
}

/* Returns the same, or why the reader is of no more use. */
static int receive(struct reader *reader)
{
	struct read_result *result = &reader->result;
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
	return is_message ? take_message(reader) : 1;
}

static void advance(struct reader *reader)
{
	int r = 0;

	while (r == 0)
		r = receive(reader);
	if (r > 0) {
		reader->state = READER_IDLE;
		end_job(reader);
	} else if (r != -EAGAIN) {
		dismiss(reader, r);
	}
}

static void dispatch(struct readers *readers);

static void on_readable(evutil_socket_t fd, short what, void *userdata)
{
	struct reader *reader = userdata;

	advance(reader);
	if (reader->state != READER_BUSY)
		dispatch(reader->readers);
}

static int spawn(struct readers *readers, struct reader *reader)
{
	pid_t pid = 0;
	const int fd = reader_spawn(&pid);

	if (fd < 0)
		return fd;
	*reader = (struct reader){
		.readers = readers,
		.state = READER_IDLE,
		.pid = pid,
		.fd = fd,
		.readable =
			loop_add(readers->base, fd, EV_READ | EV_PERSIST, 0, on_readable, reader),
		.since_ns = clock_now_ns(CLOCK_MONOTONIC),
		.result = RESULT_EMPTY,
	};
	readers->n_slots = MAX(readers->n_slots, (size_t)(reader - readers->slots) + 1);
	if (reader->readable)
		return 0;
	dismiss(reader, -ENOMEM);
	return -ENOMEM;
}

/* An idle reader, or else a slot for a new one, or NULL. */
static struct reader *find_free(struct readers *readers)
{
	FOR_EACH_READER(reader, readers)
		if (reader->state == READER_IDLE)
			return reader;
	for (size_t i = 0; i < MAX(readers->limit, 1); i++)
		if (readers->slots[i].state == READER_ABSENT)
			return &readers->slots[i];
	return NULL;
}

static void start(struct reader *reader, struct read_job *job)
{
	const int *fds = job->fds ? job->fds : (const int[]){ -1, -1 };

	if (job->ops->start)
		job->ops->start(job);
	job->is_put_off = job->has_let_go = false;
	job->request.fds = reader_fds_mask(fds);
	job->request.path_size = job->path ? (uint32_t)strnlen(job->path, PATH_MAX - 1) : 0;
	reader->state = READER_BUSY;
	reader->job = job;
	reader->cgroup = job->cgroup;
	reader->resource = job->resource;
	reader->has_opened = false;
	reader->since_ns = reader->heard_ns = clock_now_ns(CLOCK_MONOTONIC);

	const struct iovec parts[] = { { &job->request, sizeof(job->request) },
		                       { (void *)job->path, job->request.path_size } };
	int r = reader_socket_send(reader->fd, parts, ARRAY_SIZE(parts), fds, MSG_DONTWAIT) ==
	                        (ssize_t)(parts[0].iov_len + parts[1].iov_len)
	                ? 0
	                : -ECHILD;

	if (r == 0 && job->request.job == READER_CLOSE) {
		close_now(((struct close_job *)job)->fds);
		r = answer(reader, true);
	}
	if (r < 0)
		dismiss(reader, r);
}

static bool has_room_for_large(const struct readers *readers, uint64_t cgroup_id, uint64_t now_ns)
{
	size_t count = 0;

	FOR_EACH_READER(reader, readers) {
		if (!reader->job || !reader->job->is_large || reader->job->is_put_off ||
		    now_ns > reader->since_ns + SLOW_LARGE_NS)
			continue;
		if (reader->cgroup.id == cgroup_id)
			return false;
		count++;
	}
	return count < LARGE_FILES_MAX;
}

bool readers_admit(struct readers *readers, struct read_job *job, uint64_t file_size)
{
	if (job->has_let_go) {
		job->request.binary.expected = (struct file_id){};
		job->is_put_off = true;
		return false;
	}
	if (job->is_large || file_size < LARGE_FILE_SIZE)
		return true;
	job->is_put_off =
		!has_room_for_large(readers, job->cgroup.id, clock_now_ns(CLOCK_MONOTONIC));
	job->is_large = true;
	return !job->is_put_off;
}

/* The readers that are taken, as one cgroup sees them. */
struct usage {
	size_t n_all;
	size_t n_subtree;
	size_t n_own;
	uint64_t resources[CGROUP_READERS_MAX];
};

static struct usage usage_of(const struct readers *readers, struct cgroup_key cgroup)
{
	struct usage usage = {};

	FOR_EACH_READER(reader, readers) {
		if (reader->state != READER_BUSY && reader->state != READER_ENDING)
			continue;
		usage.n_all++;
		usage.n_subtree += reader->cgroup.subtree == cgroup.subtree;
		if (reader->cgroup.id == cgroup.id && usage.n_own < CGROUP_READERS_MAX)
			usage.resources[usage.n_own++] = reader->resource;
	}
	return usage;
}

static bool is_crowded(const struct usage *usage, uint64_t resource)
{
	size_t count = 0;

	for (size_t i = 0; resource != 0 && i < usage->n_own; i++)
		count += usage->resources[i] == resource;
	return count >= RESOURCE_READERS_MAX;
}

/* Most readers are kept for cgroups that have none, and a quarter for other subtrees. */
static struct read_job *next_of(const struct readers *readers, const struct cgroup_queue *queue,
                                uint64_t now_ns)
{
	const struct usage usage = usage_of(readers, queue->cgroup);
	const bool takes_large = has_room_for_large(readers, queue->cgroup.id, now_ns);
	struct read_job *job = NULL;

	if (usage.n_own >= CGROUP_READERS_MAX || usage.n_subtree > readers->limit * 3 / 4 ||
	    (usage.n_own > 0 && usage.n_all > readers->limit / 4))
		return NULL;
	TAILQ_FOREACH(job, &queue->jobs, link)
		if (!is_crowded(&usage, job->resource) && (takes_large || !job->is_large))
			break;
	return job;
}

/* A cgroup's second job waits until its first is slow, so that one reader does for a quiet host. */
static struct read_job *next_job(const struct readers *readers, uint64_t now_ns)
{
	const struct cgroup_queue *queue = NULL;
	uint64_t running_id = 0;
	size_t n_running = 0;

	FOR_EACH_READER(reader, readers) {
		if (reader->state == READER_BUSY && now_ns < reader->since_ns + SLOW_NS) {
			running_id = reader->cgroup.id;
			n_running++;
		}
	}
	if (n_running >= RUNNING_MAX)
		return NULL;
	TAILQ_FOREACH(queue, &readers->queue.cgroups, link) {
		struct read_job *job = n_running > 0 && queue->cgroup.id == running_id
		                               ? NULL
		                               : next_of(readers, queue, now_ns);

		if (job)
			return job;
	}
	return NULL;
}

static void schedule_check(struct readers *readers)
{
	size_t n_idle = 0;
	size_t n_taken = 0;

	FOR_EACH_READER(reader, readers) {
		n_idle += reader->state == READER_IDLE;
		n_taken += reader->state == READER_BUSY || reader->state == READER_ENDING;
	}
	if (readers->queue.count > 0)
		loop_schedule(readers->timer, SLOW_NS / 2);
	else if (n_taken > 0 || n_idle > MIN(readers->limit, 1))
		loop_schedule(readers->timer, CHECK_NS);
	else
		event_del(readers->timer);
}

static bool is_surplus(const struct readers *readers, const struct reader *reader, uint64_t now_ns)
{
	if (reader->state != READER_IDLE)
		return false;
	if (readers->limit == 0)
		return true;
	for (const struct reader *other = readers->slots; other < reader; other++)
		if (other->state == READER_IDLE)
			return now_ns > reader->since_ns + IDLE_NS;
	return false;
}

static void fail_waiting(struct readers *readers, uint64_t cgroup_id, uint64_t resource, int code)
{
	const struct cgroup_queue *queue = id_map_get(&readers->queue.by_cgroup, cgroup_id);
	TAILQ_HEAD(, read_job) failed = TAILQ_HEAD_INITIALIZER(failed);

	for (struct read_job *job = queue ? TAILQ_FIRST(&queue->jobs) : NULL, *next = NULL; job;
	     job = next) {
		next = TAILQ_NEXT(job, link);
		if (job->resource != resource)
			continue;
		read_queue_remove(&readers->queue, job);
		TAILQ_INSERT_TAIL(&failed, job, link);
	}
	for (struct read_job *job = TAILQ_FIRST(&failed), *next = NULL; job; job = next) {
		next = TAILQ_NEXT(job, link);
		fail_job(job, code);
	}
}

static bool is_overdue(const struct reader *reader, uint64_t now_ns)
{
	return reader->state == READER_BUSY &&
	       now_ns > reader->heard_ns + (reader->has_opened ? READ_TIMEOUT_NS : OPEN_TIMEOUT_NS);
}

static void mark_hung(struct readers *readers, const struct reader *reader, uint64_t until_ns)
{
	readers->hung[readers->next_hung++ % ARRAY_SIZE(readers->hung)] =
		(struct hung_resource){ reader->cgroup.id, reader->resource, until_ns };
}

void readers_avoid_stuck(struct readers *readers, const struct readers *daemon)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	FOR_EACH_READER(reader, daemon)
		if (reader->state == READER_ENDING && reader->resource != 0 &&
		    now_ns > reader->since_ns + OPEN_TIMEOUT_NS)
			mark_hung(readers, reader, UINT64_MAX);
}

static void time_out(struct readers *readers, struct reader *reader, uint64_t now_ns)
{
	/* It may be the daemon that was held up, and the reader that is waiting. */
	if (recv(reader->fd, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
		return;
	if (reader->resource != 0) {
		mark_hung(readers, reader, now_ns + HUNG_NS);
		fail_waiting(readers, reader->cgroup.id, reader->resource, -ETIMEDOUT);
	}
	dismiss(reader, -ETIMEDOUT);
}

static void dispatch(struct readers *readers)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct reader *reader = NULL;
	struct read_job *job = NULL;

	FOR_EACH_READER(each, readers) {
		if (is_overdue(each, now_ns))
			time_out(readers, each, now_ns);
		if (each->state == READER_ENDING && waitpid(each->pid, NULL, WNOHANG) != 0)
			each->state = READER_ABSENT;
	}
	while ((reader = find_free(readers)) && (job = next_job(readers, now_ns))) {
		const int r = reader->state == READER_IDLE ? 0 : spawn(readers, reader);

		read_queue_remove(&readers->queue, job);
		if (r < 0)
			fail_job(job, r);
		else
			start(reader, job);
	}
	FOR_EACH_READER(each, readers)
		if (is_surplus(readers, each, now_ns))
			dismiss(each, 0);
	schedule_check(readers);
}

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	dispatch(userdata);
}

int readers_submit(struct readers *readers, struct read_job *job)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (readers->limit == 0 && job->request.job != READER_CLOSE)
		return -ECANCELED;
	for (size_t i = 0; i < MIN(readers->next_hung, ARRAY_SIZE(readers->hung)); i++)
		if (readers->hung[i].cgroup_id == job->cgroup.id &&
		    readers->hung[i].resource == job->resource &&
		    now_ns < readers->hung[i].until_ns)
			return -ETIMEDOUT;

	const int r = read_queue_add(&readers->queue, job);

	if (r >= 0)
		event_active(readers->timer, EV_TIMEOUT, 0);
	return r;
}

static void finish_closing(struct read_job *job, struct read_result *result)
{
	close_now(((struct close_job *)job)->fds);
	free(job);
}

void readers_close(struct readers *readers, struct cgroup_key cgroup, int fds[static READER_FDS])
{
	static const struct read_job_ops ops = { .finish = finish_closing };
	struct close_job *closing = reader_fds_mask(fds) != 0 ? malloc(sizeof(*closing)) : NULL;

	if (!closing) {
		close_now(fds);
		return;
	}
	closing->job = (struct read_job){
		.ops = &ops, .cgroup = cgroup, .request.job = READER_CLOSE, .fds = closing->fds
	};
	for (size_t i = 0; i < READER_FDS; i++)
		closing->fds[i] = take_fd(&fds[i]);
	if (readers_submit(readers, &closing->job) < 0)
		fail_job(&closing->job, -ENOMEM);
}

size_t readers_count_jobs(const struct readers *readers)
{
	size_t count = readers->queue.count;

	FOR_EACH_READER(reader, readers)
		count += reader->state == READER_BUSY;
	return count;
}

/* Jobs that close descriptors are put back, unless all are to go. */
static void cancel_jobs(struct readers *readers, bool all)
{
	TAILQ_HEAD(, read_job) taken = TAILQ_HEAD_INITIALIZER(taken);

	FOR_EACH_READER(reader, readers)
		if (reader->job && (all || reader->job->request.job != READER_CLOSE))
			dismiss(reader, -ECANCELED);
	while (readers->queue.count > 0) {
		struct read_job *job = TAILQ_FIRST(&TAILQ_FIRST(&readers->queue.cgroups)->jobs);

		read_queue_remove(&readers->queue, job);
		TAILQ_INSERT_TAIL(&taken, job, link);
	}
	for (struct read_job *job = TAILQ_FIRST(&taken), *next = NULL; job; job = next) {
		next = TAILQ_NEXT(job, link);
		if (all || readers_submit(readers, job) < 0)
			fail_job(job, -ECANCELED);
	}
}

void readers_set_limit(struct readers *readers, size_t limit)
{
	readers->limit = MIN(limit, READERS_MAX);
	if (limit == 0)
		cancel_jobs(readers, false);
	dispatch(readers);
}

void readers_start_one(struct readers *readers)
{
	struct reader *reader = find_free(readers);

	if (reader && reader->state == READER_ABSENT)
		spawn(readers, reader);
}

int readers_new(struct event_base *base, struct readers **ret)
{
	_cleanup_free_ struct readers *readers = calloc(1, sizeof(*readers));

	if (!readers)
		return -ENOMEM;
	readers->base = base;
	readers->timer = evtimer_new(base, on_timer, readers);
	if (!readers->timer)
		return -ENOMEM;
	read_queue_init(&readers->queue);
	*ret = TAKE(readers);
	return 0;
}

void readers_free(struct readers *readers)
{
	if (!readers)
		return;
	readers->limit = 0;
	/* A job that finishes may leave descriptors to close. */
	while (readers_count_jobs(readers) > 0)
		cancel_jobs(readers, true);
	FOR_EACH_READER(reader, readers) {
		/* Only one that was idle is sure to end. */
		const int how = reader->state == READER_IDLE ? 0 : WNOHANG;

		if (reader->state == READER_IDLE)
			dismiss(reader, 0);
		if (reader->state == READER_ENDING)
			waitpid(reader->pid, NULL, how);
	}
	read_queue_deinit(&readers->queue);
	loop_remove(readers->timer);
	free(readers);
}
