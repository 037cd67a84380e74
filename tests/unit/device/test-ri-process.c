/*
 * Reading a live process. The children and their tracing are real; only the two sets of registers
 * are stood in for, through the linker's --wrap.
 */
#include "tests/unit/support.h"

#include "lib/base/cleanup.h"
#include "lib/device/ri-threads.h"

#include <elf.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#ifdef __s390x__
#define CLONE_ARGUMENTS 0L, CLONE_VFORK | SIGCHLD
#else
#define CLONE_ARGUMENTS CLONE_VFORK | SIGCHLD, 0L
#endif

enum {
	THREADS = 4
};

static pid_t child;
static int from_child;
static int to_parent;
static struct pmud_error error;
/* Sent once the thread is traced, and before it is asked to stop. */
static int signal_in_between;

long __real_ptrace(int request, pid_t tid, void *address, void *data);
long __wrap_ptrace(int request, pid_t tid, void *address, void *data);

/* The first thread has no block, and each other has its own ID in the first bytes. */
long __wrap_ptrace(int request, pid_t tid, void *address, void *data)
{
	const struct iovec *vector = data;
	siginfo_t info;

	assert_true(request == PTRACE_SEIZE || request == PTRACE_INTERRUPT ||
	            request == PTRACE_GETREGSET || request == PTRACE_DETACH);
	if (request == PTRACE_INTERRUPT && signal_in_between != 0) {
		tgkill(child, tid, signal_in_between);
		waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOWAIT | __WALL);
	}
	if (request != PTRACE_GETREGSET)
		return __real_ptrace(request, tid, address, data);

	/* This fails unless the thread is traced and stopped. */
	assert_int_equal(__real_ptrace(PTRACE_GETSIGINFO, tid, NULL, &info), 0);
	memset(vector->iov_base, 0, vector->iov_len);
	if ((uintptr_t)address == NT_PRSTATUS) {
		((uint8_t *)vector->iov_base)[3] = tid == child ? 0 : 0x80;
		return 0;
	}
	assert_int_equal((uintptr_t)address, 0x30d);
	assert_int_equal(vector->iov_len, 64);
	memcpy(vector->iov_base, &tid, sizeof(tid));
	errno = ENODATA;
	return tid == child ? -1 : 0;
}

static void answer(int signal)
{
	if (write(to_parent, "", 1) != 1)
		_exit(1);
}

/* As after vfork(), the thread sleeps uninterruptibly until its child has read a byte and ended. */
static void get_stuck(int signal)
{
	char byte = 0;

	if (syscall(SYS_clone, CLONE_ARGUMENTS) == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		answer(0);
		_exit(read(to_parent, &byte, 1) != 1);
	}
	answer(0);
}

static void *idle(void *unused)
{
	answer(0);
	for (;;)
		pause();
	return NULL;
}

static void await_answers(size_t count)
{
	char byte = 0;

	while (count-- > 0)
		assert_int_equal(read(from_child, &byte, 1), 1);
}

static int start_child(void **state)
{
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	from_child = ends[0];
	to_parent = ends[1];
	signal_in_between = 0;
	child = fork();
	assert_true(child >= 0);
	if (child == 0) {
		pthread_t thread;

		prctl(PR_SET_PDEATHSIG, SIGKILL);
		sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = answer }, NULL);
		sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = get_stuck }, NULL);
		for (int i = 1; i < THREADS; i++)
			pthread_create(&thread, NULL, idle, NULL);
		idle(NULL);
	}
	close(to_parent);
	await_answers(THREADS);
	return 0;
}

static int end_child(void **state)
{
	kill(child, SIGKILL);
	while (waitpid(-1, NULL, __WALL) > 0)
		continue;
	return close(from_child);
}

static void read_child(void)
{
	_cleanup_(ri_threads_deinit) struct ri_threads threads = {};

	require(ri_threads_read_process(&threads, child, &error) == 0, "%s", error.message);
	assert_int_equal(threads.count, THREADS);
	for (const struct ri_thread *thread = threads.items; thread < threads.items + THREADS;
	     thread++) {
		assert_int_equal(thread->has_block, thread->tid != (uint32_t)child);
		assert_int_equal(thread->is_on, thread->has_block);
		if (thread->has_block)
			assert_memory_equal(thread->block.bytes, &thread->tid, sizeof(thread->tid));
	}
}

static void every_thread_is_read_and_then_runs_on_untraced(void **state)
{
	read_child();
	read_child();
	kill(child, SIGUSR1);
	await_answers(1);
}

static void a_signal_that_comes_meanwhile_is_delivered(void **state)
{
	signal_in_between = SIGUSR1;
	read_child();
	await_answers(THREADS);
}

static void a_stopped_process_is_read_and_continues_when_told(void **state)
{
	kill(child, SIGSTOP);
	assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
	read_child();
	kill(child, SIGUSR1);
	kill(child, SIGCONT);
	await_answers(1);
}

static void a_thread_with_a_tracer_is_named_and_the_others_are_read(void **state)
{
	_cleanup_(ri_threads_deinit) struct ri_threads threads = {};
	char expected[80];

	assert_int_equal(__real_ptrace(PTRACE_SEIZE, child, NULL, NULL), 0);
	assert_int_equal(ri_threads_read_process(&threads, child, &error), -EBUSY);
	snprintf(expected, sizeof(expected), "thread %d: process %d is tracing", child, getpid());
	assert_contains(error.message, expected);
	assert_int_equal(threads.count, THREADS - 1);
}

static void a_thread_that_does_not_stop_is_given_up_and_runs_on_later(void **state)
{
	_cleanup_(ri_threads_deinit) struct ri_threads threads = {};

	tgkill(child, child, SIGUSR2);
	await_answers(1);
	assert_int_equal(ri_threads_read_process(&threads, child, &error), -ETIMEDOUT);
	assert_int_equal(threads.count, THREADS - 1);
	assert_int_equal(write(from_child, "", 1), 1);
	await_answers(1);
}

static void a_process_that_has_ended_or_never_was_is_an_error(void **state)
{
	_cleanup_(ri_threads_deinit) struct ri_threads threads = {};
	siginfo_t info;

	kill(child, SIGKILL);
	assert_int_equal(waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT), 0);
	assert_int_equal(ri_threads_read_process(&threads, child, &error), -ESRCH);
	assert_contains(error.message, "has ended");
	assert_int_equal(ri_threads_read_process(&threads, INT32_MAX, &error), -ESRCH);
	assert_contains(error.message, "there is no process");
}

#define test_with_child(name) cmocka_unit_test_setup_teardown(name, start_child, end_child)

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_with_child(every_thread_is_read_and_then_runs_on_untraced),
		test_with_child(a_signal_that_comes_meanwhile_is_delivered),
		test_with_child(a_stopped_process_is_read_and_continues_when_told),
		test_with_child(a_thread_with_a_tracer_is_named_and_the_others_are_read),
		test_with_child(a_thread_that_does_not_stop_is_given_up_and_runs_on_later),
		test_with_child(a_process_that_has_ended_or_never_was_is_an_error),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	if (__real_ptrace(PTRACE_DETACH, getpid(), NULL, NULL) < 0 && errno != ESRCH) {
		puts("1..0 # SKIP there is no ptrace here, as under an emulator");
		return 0;
	}
	/* A lost signal would leave a test waiting. */
	alarm(60);
	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}
