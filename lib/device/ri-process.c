/*
 * Reads the control blocks of s390 runtime instrumentation from a live process. PTRACE_SEIZE sends
 * no signal, so a thread continues unaffected, even if this process dies.
 */
#include "lib/device/ri-threads.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/file.h"

#include <elf.h>
#include <endian.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
	/* A thread in uninterruptible sleep does not stop until it wakes. */
	STOP_SECONDS_MAX = 2,
	POLL_US = 200,
	STATUS_SIZE_MAX = 1024 * 1024
};

struct tracer_job {
	struct ri_threads *threads;
	pid_t pid;
	struct pmud_error *error;
	int result;
};

/*
 * Finds out why ptrace() failed with EPERM: the thread has ended (-ESRCH), it already has a tracer
 * (-EBUSY), or permission is lacking (-EPERM).
 */
static int diagnose_eperm(pid_t tid, struct pmud_error *error)
{
	static const char key[] = "\nTracerPid:\t";
	_cleanup_free_ char *status = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", tid);
	if (file_read(AT_FDCWD, path, STATUS_SIZE_MAX, &status, NULL) >= 0) {
		const char *line = strstr(status, key);
		const long tracer = line ? strtol(line + strlen(key), NULL, 10) : 0;

		if (strstr(status, "\nState:\tZ") || strstr(status, "\nState:\tX"))
			return -ESRCH;
		if (tracer != 0)
			return error_set(error, -EBUSY, "process %ld is tracing it already",
			                 tracer);
	} else if (access(path, F_OK) < 0) {
		return -ESRCH;
	}
	return error_set(error, -EPERM,
	                 "not permitted to trace it; that takes CAP_SYS_PTRACE, or being its owner "
	                 "where kernel.yama.ptrace_scope is 0");
}

/* Returns the signal that the thread stopped for and that must be delivered on detaching, or 0. */
static int stop_thread(pid_t tid, struct pmud_error *error)
{
	const uint64_t deadline_ns = clock_now_ns(CLOCK_MONOTONIC) + STOP_SECONDS_MAX * NS_PER_S;
	int status = 0;
	pid_t changed = 0;

	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0)
		return errno == EPERM ? diagnose_eperm(tid, error)
		                      : error_set(error, error_errno(), "cannot trace it: %m");
	if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) < 0)
		return error_set(error, error_errno(), "cannot stop it: %m");

	while ((changed = waitpid(tid, &status, __WALL | WNOHANG)) == 0) {
		if (clock_now_ns(CLOCK_MONOTONIC) > deadline_ns)
			return error_set(error, -ETIMEDOUT, "did not stop within %d seconds",
			                 STOP_SECONDS_MAX);
		usleep(POLL_US);
	}
	if (changed < 0 || !WIFSTOPPED(status))
		return -ESRCH;
	return status >> 16 == PTRACE_EVENT_STOP ? 0 : WSTOPSIG(status);
}

static int read_registers(pid_t tid, uintptr_t set, void *bytes, size_t size)
{
	struct iovec vector = { bytes, size };

	return ptrace(PTRACE_GETREGSET, tid, set, &vector) < 0 ? error_errno() : 0;
}

static int read_stopped(pid_t tid, struct ri_thread *ret, struct pmud_error *error)
{
	/*
	 * The general registers start with the PSW, and the kernel gives as many as are asked for.
	 */
	uint32_t psw[2] = {};
	int r = read_registers(tid, NT_PRSTATUS, psw, sizeof(psw));

	*ret = (struct ri_thread){ .tid = (uint32_t)tid, .is_on = be32toh(psw[0]) & RI_PSW_ON };
	if (r >= 0)
		r = read_registers(tid, NT_S390_RI_CB, ret->block.bytes, sizeof(ret->block.bytes));
	ret->has_block = r >= 0;
	if (r < 0 && r != -ENODATA)
		return error_set(error, r, "cannot read its control block: %s", strerror(-r));
	return 0;
}

static int add_thread(struct ri_threads *threads, pid_t tid, struct pmud_error *error)
{
	struct ri_thread thread;
	const int pending = stop_thread(tid, error);

	if (pending < 0)
		return pending;

	const int r = read_stopped(tid, &thread, error);

	ptrace(PTRACE_DETACH, tid, NULL, (uintptr_t)pending);
	if (r < 0)
		return r;
	if (!ARRAY_APPEND(threads->items, threads->count))
		return error_oom(error);
	threads->items[threads->count - 1] = thread;
	return 0;
}

static int read_process(struct ri_threads *threads, pid_t pid, struct pmud_error *error)
{
	_cleanup_(text_list_deinit) struct text_list tids = {};
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);

	int result = file_list(AT_FDCWD, path, &tids);

	if (result == -ENOENT)
		return error_set(error, -ESRCH, "there is no process %d", pid);
	if (result < 0)
		return error_set(error, result, "%s: %s", path, strerror(-result));

	for (size_t i = 0; i < tids.count; i++) {
		const pid_t tid = (pid_t)strtol(tids.items[i], NULL, 10);
		struct pmud_error cause = {};
		const int r = add_thread(threads, tid, &cause);

		if (r < 0 && r != -ESRCH && result >= 0)
			result = error_set(error, r, "thread %d: %.400s", tid, cause.message);
	}
	if (result >= 0 && threads->count == 0)
		return error_set(error, -ESRCH, "process %d has ended", pid);
	return result;
}

static void *run_job(void *argument)
{
	struct tracer_job *job = argument;

	job->result = read_process(job->threads, job->pid, job->error);
	return NULL;
}

/*
 * A target thread that has not stopped in time cannot be detached. It would stop later, and stay
 * stopped for as long as its tracer lives. So the tracing is done in a temporary thread, whose exit
 * releases such a target.
 */
int ri_threads_read_process(struct ri_threads *threads, pid_t pid, struct pmud_error *error)
{
	struct tracer_job job = { .threads = threads, .pid = pid, .error = error };
	pthread_t tracer;
	const int r = pthread_create(&tracer, NULL, run_job, &job);

	if (r != 0)
		return error_set(error, -r, "cannot start a thread: %s", strerror(r));
	pthread_join(tracer, NULL);
	return job.result;
}
