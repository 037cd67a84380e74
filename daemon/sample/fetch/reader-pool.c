#include "daemon/sample/fetch/reader-pool.h"

#include "daemon/sample/fetch/read-scheduler.h"
#include "daemon/sample/protocol/reader-socket.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/list.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

/*
 * The time limits for finding and opening a file, and for reading it. The second is a little more
 * than the symbol parser's two calls may take.
 */
#define OPEN_TIMEOUT_NS (3 * NS_PER_S)
#define READ_TIMEOUT_NS (25 * NS_PER_S)
/* For this long after a timeout, the cgroup's jobs that need the same resource fail at once. */
#define HUNG_NS (10 * NS_PER_S)
/* How long a spare reader stays at least, and how often the busy ones are checked. */
#define IDLE_NS (10 * NS_PER_S)
#define CHECK_NS (250 * NS_PER_MS)

#define LARGE_FILE_SIZE (UINT64_C(16) * 1024 * 1024)

struct close_job {
	struct read_job job;
	int fds[READER_FDS];
};

static void fail_job(struct read_job *job, int code)
{
	struct read_result result = READ_RESULT_EMPTY;

	result.message.code = code;
	job->ops->finish(job, &result);
}

static void end_job(struct reader_process *reader)
{
	struct read_result result = reader->result;
	struct read_job *job = TAKE(reader->job);
	const bool is_deferred = job->is_deferred && result.message.code >= 0;

	reader->result = READ_RESULT_EMPTY;
	reader->since_ns = clock_now_ns(CLOCK_MONOTONIC);
	if (is_deferred)
		result.message.code = read_queue_add(&reader->pool->queue, job);
	if (!is_deferred || result.message.code < 0)
		job->ops->finish(job, &result);
	free(result.bytes);
	reader_pool_close_fds(reader->pool, reader->cgroup, result.fds);
}

/*
 * Stops a reader, and fails its job, if it has one, with the code. A reader that times out after
 * opening its file is not killed. It has killed its symbol parser by now, and while it waits for
 * that to end it counts against the cgroup, which therefore cannot get more parsers stuck.
 */
static void stop_reader(struct reader_process *reader, int code)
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

static void dispatch(struct reader_pool *pool);

static void on_readable(evutil_socket_t fd, short what, void *userdata)
{
	struct reader_process *reader = userdata;
	const int r = reader_process_receive(reader);

	if (r > 0) {
		reader->state = READER_IDLE;
		end_job(reader);
	} else if (r != -EAGAIN) {
		stop_reader(reader, r);
	}
	if (reader->state != READER_BUSY)
		dispatch(reader->pool);
}

static int start_reader(struct reader_pool *pool, struct reader_process *reader)
{
	const int r = reader_process_spawn(reader);

	if (r < 0)
		return r;
	pool->n_slots = MAX(pool->n_slots, (size_t)(reader - pool->slots) + 1);
	reader->pool = pool;
	reader->readable =
		loop_add(pool->base, reader->fd, EV_READ | EV_PERSIST, 0, on_readable, reader);
	if (reader->readable)
		return 0;
	stop_reader(reader, -ENOMEM);
	return -ENOMEM;
}

/* An idle reader, or else a slot for a new one, or NULL. */
static struct reader_process *find_free(struct reader_pool *pool)
{
	FOR_EACH_READER(reader, pool)
		if (reader->state == READER_IDLE)
			return reader;
	for (size_t i = 0; i < MAX(pool->limit, 1); i++)
		if (pool->slots[i].state == READER_ABSENT)
			return &pool->slots[i];
	return NULL;
}

bool reader_pool_admit(struct reader_pool *pool, struct read_job *job, uint64_t file_size)
{
	if (job->is_file_closed) {
		job->request.dso.expected = (struct file_id){};
		job->is_deferred = true;
		return false;
	}
	if (job->is_large || file_size < LARGE_FILE_SIZE)
		return true;
	job->is_deferred =
		!read_scheduler_allows_large(pool, job->cgroup.id, clock_now_ns(CLOCK_MONOTONIC));
	job->is_large = true;
	return !job->is_deferred;
}

static void schedule_check(struct reader_pool *pool)
{
	size_t n_idle = 0;
	size_t n_occupied = 0;

	FOR_EACH_READER(reader, pool) {
		n_idle += reader->state == READER_IDLE;
		n_occupied += reader_process_is_occupied(reader);
	}
	if (pool->queue.count > 0)
		loop_schedule(pool->timer, READ_JOB_SLOW_NS / 2);
	else if (n_occupied > 0)
		loop_schedule(pool->timer, CHECK_NS);
	else if (n_idle > MIN(pool->limit, 1))
		loop_schedule(pool->timer, IDLE_NS);
	else
		event_del(pool->timer);
}

/* One idle reader is kept indefinitely. Any other is stopped after IDLE_NS. */
static bool is_surplus(const struct reader_pool *pool, const struct reader_process *reader,
                       uint64_t now_ns)
{
	if (reader->state != READER_IDLE)
		return false;
	if (pool->limit == 0)
		return true;
	for (const struct reader_process *other = pool->slots; other < reader; other++)
		if (other->state == READER_IDLE)
			return now_ns > reader->since_ns + IDLE_NS;
	return false;
}

static void fail_waiting(struct reader_pool *pool, uint64_t cgroup_id, uint64_t resource)
{
	const struct cgroup_queue *queue = id_map_get(&pool->queue.by_cgroup, cgroup_id);
	struct read_job_list failed = TAILQ_HEAD_INITIALIZER(failed);

	if (!queue)
		return;
	/* The jobs are all taken out first, since a job's finish() may change the queue. */
	TAILQ_FOREACH_SAFE(job, &queue->jobs, link) {
		if (job->resource != resource)
			continue;
		read_queue_remove(&pool->queue, job);
		TAILQ_INSERT_TAIL(&failed, job, link);
	}
	TAILQ_FOREACH_SAFE(job, &failed, link)
		fail_job(job, -ETIMEDOUT);
}

static bool is_overdue(const struct reader_process *reader, uint64_t now_ns)
{
	const uint64_t timeout_ns = reader->has_opened ? READ_TIMEOUT_NS : OPEN_TIMEOUT_NS;

	return reader->state == READER_BUSY && now_ns > reader->message_ns + timeout_ns;
}

static void mark_hung(struct reader_pool *pool, const struct reader_process *reader,
                      uint64_t until_ns)
{
	pool->hung[pool->next_hung++ % ARRAY_SIZE(pool->hung)] =
		(struct hung_resource){ reader->cgroup.id, reader->resource, until_ns };
}

void reader_pool_avoid_stuck(struct reader_pool *pool, const struct reader_pool *daemon)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	FOR_EACH_READER(reader, daemon)
		if (reader->state == READER_ENDING && reader->resource != 0 &&
		    now_ns > reader->since_ns + OPEN_TIMEOUT_NS)
			mark_hung(pool, reader, UINT64_MAX);
}

static void time_out(struct reader_pool *pool, struct reader_process *reader, uint64_t now_ns)
{
	/* If a message is waiting, it was the daemon that was slow. */
	if (recv(reader->fd, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
		return;
	if (reader->resource != 0) {
		mark_hung(pool, reader, now_ns + HUNG_NS);
		fail_waiting(pool, reader->cgroup.id, reader->resource);
	}
	stop_reader(reader, -ETIMEDOUT);
}

/* Starts as many jobs as there are readers for, and as the scheduler allows. */
static void start_jobs(struct reader_pool *pool, uint64_t now_ns)
{
	for (;;) {
		struct reader_process *reader = find_free(pool);
		struct read_job *job = reader ? read_scheduler_pick(pool, now_ns) : NULL;

		if (!job)
			return;

		const int r = reader->state == READER_IDLE ? 0 : start_reader(pool, reader);

		read_queue_remove(&pool->queue, job);
		if (r < 0)
			fail_job(job, r);
		else if (reader_process_send_job(reader, job) < 0)
			stop_reader(reader, -ECHILD);
	}
}

static void dispatch(struct reader_pool *pool)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	FOR_EACH_READER(reader, pool) {
		if (is_overdue(reader, now_ns))
			time_out(pool, reader, now_ns);
		if (reader->state == READER_ENDING && waitpid(reader->pid, NULL, WNOHANG) != 0)
			reader->state = READER_ABSENT;
	}
	start_jobs(pool, now_ns);
	FOR_EACH_READER(reader, pool)
		if (is_surplus(pool, reader, now_ns))
			stop_reader(reader, 0);
	schedule_check(pool);
}

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	dispatch(userdata);
}

int reader_pool_submit(struct reader_pool *pool, struct read_job *job)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (pool->limit == 0 && job->request.job != READER_CLOSE)
		return -ECANCELED;
	for (size_t i = 0; i < MIN(pool->next_hung, ARRAY_SIZE(pool->hung)); i++)
		if (pool->hung[i].cgroup_id == job->cgroup.id &&
		    pool->hung[i].resource == job->resource && now_ns < pool->hung[i].until_ns)
			return -ETIMEDOUT;

	const int r = read_queue_add(&pool->queue, job);

	if (r >= 0)
		event_active(pool->timer, EV_TIMEOUT, 0);
	return r;
}

static void finish_closing(struct read_job *job, struct read_result *result)
{
	reader_fds_close(job->fds);
	free(job);
}

void reader_pool_close_fds(struct reader_pool *pool, struct cgroup_key cgroup,
                           int fds[static READER_FDS])
{
	static const struct read_job_ops ops = { .finish = finish_closing };
	struct close_job *closing = reader_fds_mask(fds) != 0 ? malloc(sizeof(*closing)) : NULL;

	if (!closing) {
		reader_fds_close(fds);
		return;
	}
	closing->job = (struct read_job){
		.ops = &ops, .cgroup = cgroup, .request.job = READER_CLOSE, .fds = closing->fds
	};
	for (size_t i = 0; i < READER_FDS; i++)
		closing->fds[i] = take_fd(&fds[i]);
	if (reader_pool_submit(pool, &closing->job) < 0)
		fail_job(&closing->job, -ENOMEM);
}

size_t reader_pool_count_jobs(const struct reader_pool *pool)
{
	size_t count = pool->queue.count;

	FOR_EACH_READER(reader, pool)
		count += reader->state == READER_BUSY;
	return count;
}

/* Jobs that close descriptors are not cancelled, unless all is set. */
static void cancel_jobs(struct reader_pool *pool, bool all)
{
	struct read_job_list taken = TAILQ_HEAD_INITIALIZER(taken);

	FOR_EACH_READER(reader, pool)
		if (reader->job && (all || reader->job->request.job != READER_CLOSE))
			stop_reader(reader, -ECANCELED);
	while (pool->queue.count > 0) {
		struct read_job *job = TAILQ_FIRST(&TAILQ_FIRST(&pool->queue.cgroups)->jobs);

		read_queue_remove(&pool->queue, job);
		TAILQ_INSERT_TAIL(&taken, job, link);
	}
	TAILQ_FOREACH_SAFE(job, &taken, link)
		if (all || reader_pool_submit(pool, job) < 0)
			fail_job(job, -ECANCELED);
}

void reader_pool_set_limit(struct reader_pool *pool, size_t limit)
{
	pool->limit = MIN(limit, READERS_MAX);
	if (limit == 0)
		cancel_jobs(pool, false);
	dispatch(pool);
}

void reader_pool_start_one(struct reader_pool *pool)
{
	struct reader_process *reader = find_free(pool);

	if (reader && reader->state == READER_ABSENT)
		start_reader(pool, reader);
}

int reader_pool_init(struct reader_pool *pool, struct event_base *base)
{
	*pool = (struct reader_pool){ .base = base, .timer = evtimer_new(base, on_timer, pool) };
	read_queue_init(&pool->queue);
	return pool->timer ? 0 : -ENOMEM;
}

void reader_pool_deinit(struct reader_pool *pool)
{
	pool->limit = 0;
	/* A job that finishes may leave descriptors to close. */
	while (reader_pool_count_jobs(pool) > 0)
		cancel_jobs(pool, true);
	FOR_EACH_READER(reader, pool) {
		/* Only a reader that was idle is sure to end at once, and so can be waited for. */
		const int how = reader->state == READER_IDLE ? 0 : WNOHANG;

		if (reader->state == READER_IDLE)
			stop_reader(reader, 0);
		if (reader->state == READER_ENDING)
			waitpid(reader->pid, NULL, how);
	}
	read_queue_deinit(&pool->queue);
	loop_remove(TAKE(pool->timer));
}
