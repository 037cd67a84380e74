#include "daemon/base/workers.h"

#include "daemon/base/log.h"
#include "daemon/base/privileges.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* A worker is slow once it has waited for its client for this long in all. */
#define SLOW_NS NS_PER_S
/* A tenant has one worker. After this long with no progress, it goes to the tenant's next call. */
#define STALL_NS (30 * NS_PER_S)
#define NOT_READ "the replies were not being read, and other calls were waiting"
#define CONTINUES "{\"continues\":true"

enum {
	READ_SIZE = 256 * 1024
};

struct job {
	TAILQ_ENTRY(job) link;
	struct workers *workers;
	struct call call;
	worker_handler handler;

	/* NULL while it waits. */
	struct slot *slot;
	int fd;
	struct event *readable;
	struct event *stall_timer;
	/* CLOCK_MONOTONIC: when it began to wait for its client, or 0. And its earlier waits. */
	uint64_t waiting_since_ns;
	uint64_t waited_ns;
	/* The start of the worker's next reply. Only whole ones go to the client. */
	struct buffer reply;
};

/* In use until both the job has ended and the process has been reaped. */
struct slot {
	struct job *job;
	pid_t pid;
	/* Whose it is. */
	enum access_level level;
	uid_t uid;
	bool is_slow;
};

struct workers {
	struct event_base *base;
	struct sampling *sampling;
	void *userdata;
	struct slot slots[WORKERS_PROCESSES_MAX];
	TAILQ_HEAD(, job) waiting;
	struct event *child_signal;
	struct event *turn;
};

DEFINE_CLEANUP(struct workers *, workers_free)

static void job_free(void *stream)
{
	struct job *job = stream;
	struct workers *workers = job->workers;

	if (job->slot) {
		if (job->slot->pid > 0)
			kill(-job->slot->pid, SIGKILL);
		job->slot->job = NULL;
		loop_schedule(workers->turn, 0);
	} else {
		TAILQ_REMOVE(&workers->waiting, job, link);
	}
	loop_remove(job->readable);
	loop_remove(job->stall_timer);
	closep(&job->fd);
	buffer_deinit(&job->reply);
	json_decref((json_t *)job->call.parameters);
	free(job);
}

static void fail(struct job *job, const char *reason)
{
	if (call_error(&job->call, WORKERS_ERROR_FAILED, "reason", reason) < 0)
		connection_close(job->call.connection);
	else
		connection_end_stream(job->call.connection);
}

/* Sends on the whole replies among the last `fresh` bytes. Returns 1 after the call's last. */
static int relay(struct job *job, size_t fresh)
{
	struct buffer *reply = &job->reply;
	char *const end = reply->data + reply->length;
	char *start = reply->data;

	for (char *nul = end - fresh; (nul = memchr(nul, '\0', (size_t)(end - nul)));
	     start = ++nul) {
		const struct iovec part = { start, (size_t)(nul - start) + 1 };
		const int r = connection_send(job->call.connection, &part, 1, false);

		if (r == -ENOBUFS)
			return call_limit_exceeded(&job->call, "queuedBytes",
			                           CONNECTION_QUEUE_MAX) < 0
			               ? r
			               : 1;
		if (r < 0)
			return r;
		if (!text_after(start, CONTINUES))
			return 1;
	}
	if (start > reply->data) {
		memmove(reply->data, start, (size_t)(end - start));
		buffer_commit(reply, reply->data + (end - start));
	}
	return reply->length > CALL_REPLY_MAX ? -EMSGSIZE : 0;
}

static void on_readable(evutil_socket_t fd, short what, void *userdata)
{
	struct job *job = userdata;
	struct connection *connection = job->call.connection;
	_cleanup_(stopwatch_stop) struct stopwatch stopwatch = stopwatch_start(connection->account);

	if (!call_review_stream(connection))
		return;

	char *room = buffer_room(&job->reply, READ_SIZE);
	const ssize_t n = room ? recv(fd, room, READ_SIZE, MSG_DONTWAIT) : 0;

	if (n < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (n > 0)
		buffer_commit(&job->reply, room + n);

	const int r = n > 0 ? relay(job, (size_t)n) : -EPIPE;

	if (r > 0) {
		connection_end_stream(connection);
	} else if (r < 0) {
		log_warning("a worker process ended without an answer");
		fail(job, "pmud's worker process ended without an answer; it may have run out of "
		          "memory");
	} else if (connection_queued(connection) > 0) {
		event_del(job->readable);
		job->waiting_since_ns = clock_now_ns(CLOCK_MONOTONIC);
		loop_schedule(job->stall_timer, SLOW_NS - MIN(job->waited_ns, SLOW_NS));
	}
}

static void on_resume(void *stream)
{
	struct job *job = stream;

	if (job->waiting_since_ns == 0 || event_add(job->readable, NULL) < 0)
		return;
	event_del(job->stall_timer);
	job->waited_ns += clock_now_ns(CLOCK_MONOTONIC) - job->waiting_since_ns;
	job->waiting_since_ns = 0;
}

static bool blocks_own_tenant(const struct job *job)
{
	const struct connection *connection = job->call.connection;
	const struct job *other = NULL;

	TAILQ_FOREACH(other, &job->workers->waiting, link)
		if (other->call.connection->account == connection->account)
			return access_is_tenant(&connection->access);
	return false;
}

static void on_stall(evutil_socket_t fd, short what, void *userdata)
{
	struct job *job = userdata;
	const uint64_t idle_ns = clock_now_ns(CLOCK_MONOTONIC) - job->call.connection->progress_ns;

	if (!job->slot->is_slow)
		loop_schedule(job->workers->turn, 0);
	job->slot->is_slow = true;
	if (idle_ns >= STALL_NS && blocks_own_tenant(job))
		fail(job, NOT_READ);
	else
		loop_schedule(job->stall_timer, NS_PER_S);
}

static _Noreturn void work(const struct job *job, int fd, pid_t parent, const sigset_t *mask)
{
	static const int signals[] = { SIGCHLD, SIGHUP, SIGINT, SIGTERM };
	struct connection connection = { .fd = fd,
		                         .access = job->call.connection->access,
		                         .blocking = true };
	struct call call = job->call;

	call.connection = &connection;
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		signal(signals[i], SIG_DFL);
	sigprocmask(SIG_SETMASK, mask, NULL);
	setpgid(0, 0);
	prctl(PR_SET_NAME, "pmud-worker");

	int r = sampling_close_descriptors(job->workers->sampling, fd);

	if (r >= 0)
		r = privileges_drop_perf();
	if (r >= 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
		r = -ESRCH;
	if (r >= 0)
		r = job->handler(&call, job->workers->userdata);
	if (r < 0)
		call_error(&call, WORKERS_ERROR_FAILED, "reason", strerror(-r));
	_exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

static int spawn(struct job *job)
{
	struct workers *workers = job->workers;
	const pid_t parent = getpid();
	sigset_t all;
	sigset_t mask;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno();

	_cleanup_close_ int theirs = ends[1];

	job->fd = ends[0];
	job->stall_timer = evtimer_new(workers->base, on_stall, job);
	if (job->stall_timer)
		job->readable =
			loop_add(workers->base, job->fd, EV_READ | EV_PERSIST, 0, on_readable, job);
	if (!job->readable)
		return -ENOMEM;
	sampling_catch_up(workers->sampling);

	/* Until the child has reset the handlers, its signals would go to the daemon's loop. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &mask);

	const pid_t pid = fork();
	const int r = pid < 0 ? error_errno() : 0;

	if (pid == 0)
		work(job, theirs, parent, &mask);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	if (pid > 0) {
		/* Both do it, so that the group exists whichever runs first. */
		setpgid(pid, pid);
		job->slot->pid = pid;
	}
	return r;
}

static bool is_free(const struct slot *slot)
{
	return !slot->job && slot->pid == 0;
}

static bool may_start(const struct workers *workers, const struct access *access)
{
	size_t n_all = 0;
	size_t n_unprivileged = 0;
	size_t n_tenants = 0;

	for (const struct slot *slot = workers->slots;
	     slot < workers->slots + WORKERS_PROCESSES_MAX; slot++) {
		if (is_free(slot))
			continue;
		if (access_is_tenant(access) && slot->uid == access->peer.uid)
			return false;
		if (slot->is_slow)
			continue;
		n_all++;
		n_unprivileged += slot->level < ACCESS_CONTROL;
		n_tenants += slot->level < ACCESS_READ;
	}
	if (n_all >= WORKERS_MAX || (access_is_tenant(access) && n_tenants >= WORKERS_MAX - 2))
		return false;
	return access->level == ACCESS_CONTROL || n_unprivileged < WORKERS_MAX - 1;
}

/* The oldest of the highest level. */
static struct job *next_job(const struct workers *workers)
{
	struct job *best = NULL;
	struct job *job = NULL;

	TAILQ_FOREACH(job, &workers->waiting, link) {
		const struct access *access = &job->call.connection->access;

		if ((!best || access->level > best->call.connection->access.level) &&
		    may_start(workers, access))
			best = job;
	}
	return best;
}

static void start(struct workers *workers, struct slot *slot, struct job *job)
{
	struct connection *connection = job->call.connection;
	_cleanup_(stopwatch_stop) struct stopwatch stopwatch = stopwatch_start(connection->account);
	struct pmud_error error;

	TAILQ_REMOVE(&workers->waiting, job, link);
	job->slot = slot;
	*slot = (struct slot){ .job = job,
		               .level = connection->access.level,
		               .uid = connection->access.peer.uid };
	if (!call_review_stream(connection))
		return;

	const int r = spawn(job);

	if (r < 0) {
		error_format(&error, "pmud cannot start a worker process: %s", strerror(-r));
		fail(job, error.message);
	}
}

/* The lowest level gives way first, and there the client that has not read for longest. */
static bool gives_way_before(const struct slot *a, const struct slot *b)
{
	if (a->level != b->level)
		return a->level < b->level;
	return a->job->call.connection->progress_ns < b->job->call.connection->progress_ns;
}

/* Ends a slow worker of at most that level. Its slot is free once the process has been reaped. */
static void make_room(struct workers *workers, enum access_level level)
{
	const struct slot *chosen = NULL;

	for (const struct slot *slot = workers->slots;
	     slot < workers->slots + WORKERS_PROCESSES_MAX; slot++) {
		if (!slot->job && slot->is_slow)
			return;
		if (slot->is_slow && slot->level <= level &&
		    (!chosen || gives_way_before(slot, chosen)))
			chosen = slot;
	}
	if (chosen)
		fail(chosen->job, NOT_READ);
}

static void on_turn(evutil_socket_t fd, short what, void *userdata)
{
	struct workers *workers = userdata;
	struct slot *const end = workers->slots + WORKERS_PROCESSES_MAX;
	struct slot *slot = NULL;

	for (slot = workers->slots; slot < end; slot++)
		if (slot->pid > 0 && waitpid(slot->pid, NULL, WNOHANG) != 0)
			slot->pid = 0;
	for (struct job *job = NULL; (job = next_job(workers));) {
		for (slot = workers->slots; slot < end && !is_free(slot); slot++)
			continue;
		if (slot == end) {
			make_room(workers, job->call.connection->access.level);
			return;
		}
		start(workers, slot, job);
	}
}

/* The limit that one more waiting call would pass, or 0. */
static size_t find_full_queue(const struct workers *workers, const struct connection *caller)
{
	const struct job *job = NULL;
	size_t n_alike = 0;
	size_t n_own = 0;

	TAILQ_FOREACH(job, &workers->waiting, link) {
		n_alike += job->call.connection->access.level == caller->access.level;
		n_own += job->call.connection->account == caller->account;
	}
	if (caller->access.level < ACCESS_CONTROL && n_own >= WORKERS_USER_WAITING_MAX)
		return WORKERS_USER_WAITING_MAX;
	return n_alike >= WORKERS_WAITING_MAX ? WORKERS_WAITING_MAX : 0;
}

int workers_run(struct workers *workers, const struct call *call, worker_handler handler)
{
	const size_t full = find_full_queue(workers, call->connection);

	if (call->oneway)
		return 0;
	if (!access_reaches_samples(&call->connection->access))
		return call_deny(call);
	if (full > 0)
		return call_limit_exceeded(call, "waitingReports", full);

	const int r = call_spend(call, QUOTA_REPORTS);

	if (r != 0)
		return r;

	struct job *job = malloc(sizeof(*job));

	if (!job)
		return -ENOMEM;
	*job = (struct job){ .workers = workers, .call = *call, .handler = handler, .fd = -1 };
	json_incref((json_t *)call->parameters);
	TAILQ_INSERT_TAIL(&workers->waiting, job, link);
	connection_begin_stream(call->connection, job, job_free);
	call->connection->stream_resume = on_resume;
	return loop_schedule(workers->turn, 0) < 0 ? -ENOMEM : 0;
}

int workers_new(struct event_base *base, struct sampling *sampling, void *userdata,
                struct workers **ret)
{
	_cleanup_(workers_freep) struct workers *workers = malloc(sizeof(*workers));

	if (!workers)
		return -ENOMEM;
	*workers = (struct workers){
		.base = base,
		.sampling = sampling,
		.userdata = userdata,
		.child_signal =
			loop_add(base, SIGCHLD, EV_SIGNAL | EV_PERSIST, 0, on_turn, workers),
		.turn = evtimer_new(base, on_turn, workers),
	};
	TAILQ_INIT(&workers->waiting);
	if (!workers->child_signal || !workers->turn)
		return -ENOMEM;
	*ret = TAKE(workers);
	return 0;
}

void workers_free(struct workers *workers)
{
	if (!workers)
		return;
	loop_remove(workers->child_signal);
	loop_remove(workers->turn);
	free(workers);
}
