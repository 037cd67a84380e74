#include "daemon/api/worker-calls.h"

#include "daemon/base/log.h"
#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* A worker is slow once it has waited for its client for this long in all. */
#define SLOW_NS NS_PER_S
/* A tenant has one worker. After this long with no progress, it is ended if another call waits. */
#define STALL_NS (30 * NS_PER_S)
/* How often a call is tried again while it waits for its data. */
#define CATCH_UP_NS (20 * NS_PER_MS)
#define REASON_NOT_READ "the replies were not being read, and other calls were waiting"
#define CONTINUES_PREFIX "{\"continues\":true"

enum {
	READ_SIZE = 256 * 1024,
	/* The most workers that may run at once, not counting the slow ones. */
	ACTIVE_MAX = 4,
	/*
	 * The same, including the slow ones. When all slots are taken, a slow one is ended to make
	 * room.
	 */
	PROCESSES_MAX = 8,
	/* The most calls in the queue: for each access level, and for each user other than root. */
	WAITING_MAX = 32,
	USER_WAITING_MAX = 8
};

struct worker_job {
	TAILQ_ENTRY(worker_job) link;
	struct worker_calls *workers;
	struct call call;
	struct worker_hooks hooks;
	call_handler handler;
	/* CLOCK_MONOTONIC. */
	uint64_t submitted_ns;

	/* NULL while it is in the queue. */
	struct worker_slot *slot;
	int fd;
	struct event *readable;
	struct event *stall_timer;
	/* CLOCK_MONOTONIC: when it began to wait for its client, or 0. */
	uint64_t waiting_since_ns;
	/* The sum of its earlier waits. */
	uint64_t waited_ns;
	/* The start of the worker's next reply. Only whole ones go to the client. */
	struct buffer reply;
};

/* In use until both the job has ended and the process has been reaped. */
struct worker_slot {
	struct worker_job *job;
	pid_t pid;
	/* The caller's access level and UID. */
	enum access_level level;
	uid_t uid;
	bool is_slow;
};

struct worker_calls {
	struct event_base *base;
	struct worker_slot slots[PROCESSES_MAX];
	TAILQ_HEAD(, worker_job) waiting;
	struct event *child_signal;
	struct event *dispatch_timer;
};

DEFINE_CLEANUP(struct worker_calls *, worker_calls_free)

static void job_free(void *stream)
{
	struct worker_job *job = stream;
	struct worker_calls *workers = job->workers;

	if (job->slot) {
		if (job->slot->pid > 0)
			kill(-job->slot->pid, SIGKILL);
		job->slot->job = NULL;
		loop_schedule(workers->dispatch_timer, 0);
	} else {
		TAILQ_REMOVE(&workers->waiting, job, link);
	}
	loop_remove(job->readable);
	loop_remove(job->stall_timer);
	closep(&job->fd);
	buffer_deinit(&job->reply);
	json_decref(job->call.parameters);
	free(job);
}

static void fail_job(struct worker_job *job, const char *reason)
{
	connection_end_stream(job->call.connection,
	                      call_error(&job->call, WORKER_CALLS_ERROR_FAILED, "reason", reason));
}

/* Sends the replies that the last n_new bytes have completed. Returns 1 if the call has ended. */
static int relay_replies(struct worker_job *job, size_t n_new)
{
	struct buffer *reply = &job->reply;
	char *const end = reply->data + reply->length;
	char *start = reply->data;

	for (char *nul = memchr(end - n_new, '\0', n_new); nul;
	     nul = memchr(start, '\0', (size_t)(end - start))) {
		const struct iovec part = { start, (size_t)(nul - start) + 1 };
		const int r = connection_send(job->call.connection, &part, 1, false);

		if (r == -ENOBUFS)
			return call_limit_exceeded(&job->call, "queuedBytes", CONNECTION_QUEUE_MAX);
		if (r < 0)
			return r;
		if (!text_after(start, CONTINUES_PREFIX))
			return 1;
		start = nul + 1;
	}
	if (start > reply->data) {
		memmove(reply->data, start, (size_t)(end - start));
		buffer_commit(reply, reply->data + (end - start));
	}
	return reply->length > CALL_REPLY_MAX ? -EMSGSIZE : 0;
}

static void on_readable(evutil_socket_t fd, short what, void *userdata)
{
	struct worker_job *job = userdata;
	struct connection *connection = job->call.connection;
	QUOTA_CHARGE_SCOPE(connection->account);

	if (!call_check_stream_access(connection))
		return;

	char *room = buffer_room(&job->reply, READ_SIZE);
	const ssize_t n = room ? recv(fd, room, READ_SIZE, MSG_DONTWAIT) : 0;

	if (n < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (n > 0)
		buffer_commit(&job->reply, room + n);

	const int r = n > 0 ? relay_replies(job, (size_t)n) : -EPIPE;

	if (r > 0) {
		connection_end_stream(connection, 0);
	} else if (r < 0) {
		log_warning("a worker process ended without an answer");
		fail_job(job,
		         "pmud's worker process ended without an answer; it may have run out of "
		         "memory");
	} else if (connection_queued(connection) > 0) {
		event_del(job->readable);
		job->waiting_since_ns = clock_now_ns(CLOCK_MONOTONIC);
		loop_schedule(job->stall_timer, SLOW_NS - MIN(job->waited_ns, SLOW_NS));
	}
}

static void on_resume(void *stream)
{
	struct worker_job *job = stream;

	if (job->waiting_since_ns == 0 || event_add(job->readable, NULL) < 0)
		return;
	event_del(job->stall_timer);
	job->waited_ns += clock_now_ns(CLOCK_MONOTONIC) - job->waiting_since_ns;
	job->waiting_since_ns = 0;
}

/* How many calls from this connection's user are in the queue. */
static size_t count_waiting(const struct worker_calls *workers, const struct connection *connection)
{
	const struct worker_job *job = NULL;
	size_t count = 0;

	TAILQ_FOREACH(job, &workers->waiting, link)
		count += job->call.connection->account == connection->account;
	return count;
}

static void on_stall(evutil_socket_t fd, short what, void *userdata)
{
	struct worker_job *job = userdata;
	const struct connection *connection = job->call.connection;
	const uint64_t idle_ns = clock_now_ns(CLOCK_MONOTONIC) - connection->progress_ns;

	if (!job->slot->is_slow)
		loop_schedule(job->workers->dispatch_timer, 0);
	job->slot->is_slow = true;
	if (idle_ns >= STALL_NS && peer_is_tenant(&connection->peer) &&
	    count_waiting(job->workers, connection) > 0)
		fail_job(job, REASON_NOT_READ);
	else
		loop_schedule(job->stall_timer, NS_PER_S);
}

/* In the worker, the copy of the connection is turned into the socket to the daemon. */
static int run_job(void *userdata, int fd, int setup_result)
{
	const struct worker_job *job = userdata;
	struct connection *connection = job->call.connection;

	connection->fd = fd;
	connection->blocking = true;
	connection->output_ended = false;

	const int r =
		setup_result < 0 ? setup_result : job->handler(&job->call, job->hooks.userdata);

	if (r < 0)
		call_error(&job->call, WORKER_CALLS_ERROR_FAILED, "reason", strerror(-r));
	return r;
}

static int start_worker(struct worker_job *job)
{
	struct event_base *base = job->workers->base;
	const pid_t pid = worker_start(&job->hooks, run_job, job, &job->fd);

	if (pid < 0)
		return pid;
	job->slot->pid = pid;
	job->stall_timer = evtimer_new(base, on_stall, job);
	job->readable = loop_add(base, job->fd, EV_READ | EV_PERSIST, 0, on_readable, job);
	return job->stall_timer && job->readable ? 0 : -ENOMEM;
}

static bool is_free(const struct worker_slot *slot)
{
	return !slot->job && slot->pid == 0;
}

static bool may_start(const struct worker_calls *workers, const struct peer *peer)
{
	size_t n_all = 0;
	size_t n_unprivileged = 0;
	size_t n_tenants = 0;

	for (const struct worker_slot *slot = workers->slots; slot < workers->slots + PROCESSES_MAX;
	     slot++) {
		if (is_free(slot))
			continue;
		if (peer_is_tenant(peer) && slot->uid == peer->uid)
			return false;
		if (slot->is_slow)
			continue;
		n_all++;
		n_unprivileged += slot->level < ACCESS_CONTROL;
		n_tenants += slot->level < ACCESS_READ;
	}
	if (n_all >= ACTIVE_MAX || (peer_is_tenant(peer) && n_tenants >= ACTIVE_MAX - 2))
		return false;
	return peer->level == ACCESS_CONTROL || n_unprivileged < ACTIVE_MAX - 1;
}

static bool has_its_data(const struct worker_job *job)
{
	const struct worker_hooks *hooks = &job->hooks;

	return !hooks->has_caught_up || hooks->has_caught_up(hooks->userdata, job->submitted_ns) ||
	       loop_schedule(job->workers->dispatch_timer, CATCH_UP_NS) < 0;
}

/* Of the jobs that may start, the oldest of the highest level. */
static struct worker_job *next_job(const struct worker_calls *workers)
{
	struct worker_job *best = NULL;
	struct worker_job *job = NULL;

	TAILQ_FOREACH(job, &workers->waiting, link) {
		const struct peer *peer = &job->call.connection->peer;

		if ((!best || peer->level > best->call.connection->peer.level) &&
		    may_start(workers, peer) && has_its_data(job))
			best = job;
	}
	return best;
}

static void start_job(struct worker_calls *workers, struct worker_slot *slot,
                      struct worker_job *job)
{
	struct connection *connection = job->call.connection;
	QUOTA_CHARGE_SCOPE(connection->account);
	struct pmud_error error;

	TAILQ_REMOVE(&workers->waiting, job, link);
	job->slot = slot;
	*slot = (struct worker_slot){ .job = job,
		                      .level = connection->peer.level,
		                      .uid = connection->peer.uid };
	if (!call_check_stream_access(connection))
		return;

	const int r = start_worker(job);

	if (r < 0) {
		error_format(&error, "pmud cannot start a worker process: %s", strerror(-r));
		fail_job(job, error.message);
	}
}

/* Ends a slow worker of at most that level. Its slot is free once the process has been reaped. */
static void make_room(struct worker_calls *workers, enum access_level level)
{
	struct worker_job *chosen = NULL;

	for (const struct worker_slot *slot = workers->slots; slot < workers->slots + PROCESSES_MAX;
	     slot++) {
		if (!slot->job && slot->is_slow)
			return;
		if (!slot->is_slow || slot->level > level)
			continue;
		if (!chosen || connection_is_dropped_before(slot->job->call.connection,
		                                            chosen->call.connection))
			chosen = slot->job;
	}
	if (chosen)
		fail_job(chosen, REASON_NOT_READ);
}

static void on_dispatch(evutil_socket_t fd, short what, void *userdata)
{
	struct worker_calls *workers = userdata;
	struct worker_slot *const end = workers->slots + PROCESSES_MAX;
	struct worker_slot *slot = NULL;

	for (slot = workers->slots; slot < end; slot++)
		if (slot->pid > 0 && waitpid(slot->pid, NULL, WNOHANG) != 0)
			slot->pid = 0;
	for (struct worker_job *job = NULL; (job = next_job(workers));) {
		for (slot = workers->slots; slot < end && !is_free(slot); slot++)
			continue;
		if (slot == end) {
			make_room(workers, job->call.connection->peer.level);
			return;
		}
		start_job(workers, slot, job);
	}
}

int worker_calls_submit(struct worker_calls *workers, const struct call *call,
                        const struct worker_hooks *hooks, call_handler handler)
{
	const enum access_level level = call->connection->peer.level;
	struct worker_job *job = NULL;
	size_t n_of_level = 0;

	if (call->oneway)
		return 0;
	if (level < ACCESS_CONTROL && count_waiting(workers, call->connection) >= USER_WAITING_MAX)
		return call_limit_exceeded(call, "waitingReports", USER_WAITING_MAX);
	TAILQ_FOREACH(job, &workers->waiting, link)
		n_of_level += job->call.connection->peer.level == level;
	if (n_of_level >= WAITING_MAX)
		return call_limit_exceeded(call, "waitingReports", WAITING_MAX);

	const int r = call_spend(call, QUOTA_WORKER_CALLS);

	if (r != 0)
		return r;

	job = malloc(sizeof(*job));
	if (!job)
		return -ENOMEM;
	*job = (struct worker_job){
		.workers = workers,
		.call = *call,
		.hooks = *hooks,
		.handler = handler,
		.submitted_ns = clock_now_ns(CLOCK_MONOTONIC),
		.fd = -1,
	};
	json_incref(call->parameters);
	TAILQ_INSERT_TAIL(&workers->waiting, job, link);
	connection_begin_stream(call->connection, job, job_free);
	call->connection->stream_resume = on_resume;
	return loop_schedule(workers->dispatch_timer, 0) < 0 ? -ENOMEM : 0;
}

int worker_calls_new(struct event_base *base, struct worker_calls **ret)
{
	_cleanup_(worker_calls_freep) struct worker_calls *workers = malloc(sizeof(*workers));

	if (!workers)
		return -ENOMEM;
	*workers = (struct worker_calls){
		.base = base,
		.child_signal =
			loop_add(base, SIGCHLD, EV_SIGNAL | EV_PERSIST, 0, on_dispatch, workers),
		.dispatch_timer = evtimer_new(base, on_dispatch, workers),
	};
	TAILQ_INIT(&workers->waiting);
	if (!workers->child_signal || !workers->dispatch_timer)
		return -ENOMEM;
	*ret = TAKE(workers);
	return 0;
}

void worker_calls_free(struct worker_calls *workers)
{
	if (!workers)
		return;
	loop_remove(workers->child_signal);
	loop_remove(workers->dispatch_timer);
	free(workers);
}
