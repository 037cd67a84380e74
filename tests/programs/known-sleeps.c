/*
 * Threads that block in known ways, each in a function named wait_*:
 *
 *     known-sleeps CGROUP-DIRECTORY MILLISECONDS [FILE-TO-SYNC]
 *
 * For each function it prints the nanoseconds blocked: the time that has passed in it, less the
 * thread's CPU time and run delay. With 0 milliseconds it prints an empty line, and deadlocks.
 */
#include "placement.h"

#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <time.h>

#define KEPT __attribute__((noinline))
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("")
#define MS INT64_C(1000000)

struct wait {
	const char *name;
	void (*call)(void);
	/* Calls between two readings of the clocks. */
	int batch;
	/* The next wait is made by the same thread, in turn with this one. */
	int shares_thread;
	int64_t blocked_ns;
};

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static int64_t duration_ns;
static int file = -1;

static int64_t now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static struct timespec timespec_of(int64_t ns)
{
	return (struct timespec){ ns / (1000 * MS), ns % (1000 * MS) };
}

static int64_t run_delay_ns(int schedstat)
{
	char text[128] = "";
	char *second = NULL;

	if (pread(schedstat, text, sizeof(text) - 1, 0) < 0 || strtoll(text, &second, 10) < 0)
		err(EXIT_FAILURE, "schedstat");
	return strtoll(second, NULL, 10);
}

/* A clock that runs only while the thread is blocked. */
static int64_t blocked_ns(int schedstat)
{
	for (;;) {
		const int64_t delay_ns = run_delay_ns(schedstat);
		const int64_t off_ns = now_ns(CLOCK_MONOTONIC) - now_ns(CLOCK_THREAD_CPUTIME_ID);

		if (delay_ns == run_delay_ns(schedstat))
			return off_ns - delay_ns;
	}
}

#define SLEEPER(name, ns)                                     \
	static KEPT void name(void)                           \
	{                                                     \
		const struct timespec time = timespec_of(ns); \
                                                              \
		nanosleep(&time, NULL);                       \
		STAY();                                       \
	}

SLEEPER(wait_tiny, MS / 10)
SLEEPER(wait_short, 3 * MS)
SLEEPER(wait_once, duration_ns)
SLEEPER(wait_often, MS / 5)
SLEEPER(wait_seldom, 40 * MS)

static KEPT void wait_poll(void)
{
	poll(NULL, 0, 20);
	STAY();
}

static KEPT void wait_mutex(void)
{
	pthread_mutex_lock(&held);
	pthread_mutex_unlock(&held);
	STAY();
}

static KEPT void wait_condition(void)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
	const struct timespec until = timespec_of(now_ns(CLOCK_REALTIME) + 100 * MS);

	pthread_mutex_lock(&mutex);
	pthread_cond_timedwait(&condition, &mutex, &until);
	pthread_mutex_unlock(&mutex);
	STAY();
}

static KEPT void wait_fsync(void)
{
	if (file >= 0 && (pwrite(file, "x", 1, 0) < 0 || fsync(file) < 0))
		err(EXIT_FAILURE, "fsync");
	usleep(10000);
	STAY();
}

static struct wait waits[] = {
	{ "wait_tiny", wait_tiny, 100, 0, 0 },   { "wait_short", wait_short, 10, 0, 0 },
	{ "wait_once", wait_once, 1, 0, 0 },     { "wait_often", wait_often, 200, 1, 0 },
	{ "wait_seldom", wait_seldom, 1, 0, 0 }, { "wait_poll", wait_poll, 1, 0, 0 },
	{ "wait_mutex", wait_mutex, 1, 0, 0 },   { "wait_condition", wait_condition, 1, 0, 0 },
	{ "wait_fsync", wait_fsync, 1, 0, 0 },
};

enum {
	N_WAITS = sizeof(waits) / sizeof(*waits)
};

static void *run_waits(void *userdata)
{
	struct wait *const first = userdata;
	const int schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	const int64_t end_ns = now_ns(CLOCK_MONOTONIC) + duration_ns;

	while (now_ns(CLOCK_MONOTONIC) < end_ns) {
		for (struct wait *wait = first; wait <= first + first->shares_thread; wait++) {
			const int64_t before_ns = blocked_ns(schedstat);

			for (int i = 0; i < wait->batch; i++)
				wait->call();
			wait->blocked_ns += blocked_ns(schedstat) - before_ns;
		}
		if (first->call == wait_mutex)
			break;
	}
	close(schedstat);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[N_WAITS];
	size_t n_threads = 0;

	if (argc < 3)
		errx(2, "usage: known-sleeps CGROUP-DIRECTORY MILLISECONDS [FILE-TO-SYNC]");
	join(argv[1]);
	duration_ns = strtoll(argv[2], NULL, 10) * MS;
	if (argc > 3 && (file = open(argv[3], O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) < 0)
		err(EXIT_FAILURE, "%s", argv[3]);
	pthread_mutex_lock(&held);
	if (duration_ns == 0) {
		puts("");
		fflush(stdout);
		wait_mutex();
	}

	for (int i = 0; i < N_WAITS; i += 1 + waits[i].shares_thread)
		if (pthread_create(&threads[n_threads++], NULL, run_waits, &waits[i]) != 0)
			errx(EXIT_FAILURE, "cannot start a thread");
	usleep((useconds_t)(duration_ns / 1000));
	pthread_mutex_unlock(&held);
	for (size_t i = 0; i < n_threads; i++)
		pthread_join(threads[i], NULL);
	for (int i = 0; i < N_WAITS; i++)
		printf("%s %lld\n", waits[i].name, (long long)waits[i].blocked_ns);
	return EXIT_SUCCESS;
}
