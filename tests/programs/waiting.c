/*
 * A workload that waits for one known reason, until it is killed:
 *
 *     waiting CGROUP-DIRECTORY CPU|any KIND THREADS MICROSECONDS DIRECTORY
 *
 *     spin        Never yields.
 *     work        Computes for that long in every 10 ms, in usual_work().
 *     changed     The same, in changed_work().
 *     mutex, semaphore, flock
 *                 Holds one lock of that kind for that long at a time, mostly asleep.
 *     fsync       Writes and syncs a file in DIRECTORY, and then sleeps for that long.
 *     thrash      Reads a random page of 4 MiB of DIRECTORY/file, and sleeps for that long.
 *     turns       Takes turns, on a mutex, to read from a pipe on which a byte comes that often.
 *     pool        Waits on a condition variable for a small job, which comes that often. Other
 *                 threads sleep for ever: in epoll_wait(), on a bare futex and on a mutex.
 *
 * DIRECTORY/blocked has the nanoseconds for which its threads have been blocked on the lock or the
 * disk: the time in those calls, less what the kernel accounted as running and as run-delay.
 */
#include "placement.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PERIOD_NS 10000000
#define JOB_NS 20000
#define THRASH_SIZE (4 << 20)

static const char *kind;
static int64_t amount_ns;
static int64_t *blocked_ns;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t parking = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_jobs = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static int n_jobs;
static int requests[2];
static const volatile char *pages;

static void demand(int holds, const char *what)
{
	if (!holds) {
		perror(what);
		exit(1);
	}
}

static int is(const char *name)
{
	return strcmp(kind, name) == 0;
}

static int64_t now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void sleep_until(int64_t time_ns)
{
	const struct timespec time = { time_ns / 1000000000, time_ns % 1000000000 };

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static void nap(int64_t ns)
{
	sleep_until(now_ns(CLOCK_MONOTONIC) + ns);
}

static inline __attribute__((always_inline)) void compute(int64_t ns, int batch)
{
	const int64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		for (volatile int i = 0; i < batch; i++)
			continue;
}

/* gcc would otherwise also clone them, under other names. */
#if __has_attribute(noipa)
#define NOT_INLINED __attribute__((noipa))
#else
#define NOT_INLINED __attribute__((noinline))
#endif

static NOT_INLINED void usual_work(int64_t ns)
{
	compute(ns, 10000);
}

static NOT_INLINED void changed_work(int64_t ns)
{
	compute(ns, 10001);
}

/* A clock that stands still while the thread runs or waits for a CPU. */
static int64_t sleeping_ns(int schedstat_fd)
{
	char text[96] = "";

	demand(pread(schedstat_fd, text, sizeof(text) - 1, 0) > 0, "schedstat");
	return now_ns(CLOCK_MONOTONIC) - now_ns(CLOCK_THREAD_CPUTIME_ID) -
	       strtoll(strchr(text, ' '), NULL, 10);
}

static void block(int fd)
{
	if (is("mutex"))
		pthread_mutex_lock(&mutex);
	else if (is("semaphore"))
		sem_wait(&semaphore);
	else if (is("flock"))
		flock(fd, LOCK_EX);
	else if (is("thrash"))
		(void)pages[random() % THRASH_SIZE];
	else
		demand(write(fd, "x", 1) == 1 && fsync(fd) == 0, "fsync");
}

static void unblock(int fd)
{
	if (is("mutex"))
		pthread_mutex_unlock(&mutex);
	else if (is("semaphore"))
		sem_post(&semaphore);
	else if (is("flock"))
		flock(fd, LOCK_UN);
}

static void *keep_blocking(__attribute__((unused)) void *argument)
{
	const int schedstat_fd = open("/proc/thread-self/schedstat", O_RDONLY);
	const int fd = open("file", O_WRONLY | O_CREAT | O_APPEND, 0600);

	for (;;) {
		const int64_t before_ns = sleeping_ns(schedstat_fd);

		block(fd);
		__atomic_add_fetch(blocked_ns, sleeping_ns(schedstat_fd) - before_ns,
		                   __ATOMIC_RELAXED);
		usual_work(amount_ns / 10);
		nap(amount_ns);
		unblock(fd);

		/* So that the lock goes to another thread. */
		nap(amount_ns / 10);
	}
	return NULL;
}

static void *keep_working(__attribute__((unused)) void *argument)
{
	for (;;) {
		const int64_t start_ns = now_ns(CLOCK_MONOTONIC);

		if (is("changed"))
			changed_work(amount_ns);
		else
			usual_work(is("spin") ? PERIOD_NS : amount_ns);
		if (!is("spin"))
			sleep_until(start_ns + PERIOD_NS);
	}
	return NULL;
}

static void *take_jobs(__attribute__((unused)) void *argument)
{
	for (;;) {
		pthread_mutex_lock(&mutex);
		while (n_jobs == 0)
			pthread_cond_wait(&has_jobs, &mutex);
		n_jobs--;
		pthread_mutex_unlock(&mutex);
		usual_work(JOB_NS);
	}
	return NULL;
}

static void *take_turns(__attribute__((unused)) void *argument)
{
	for (char request = 0;;) {
		pthread_mutex_lock(&mutex);
		demand(read(requests[0], &request, 1) == 1, "read");
		pthread_mutex_unlock(&mutex);
		nap(amount_ns / 2);
	}
	return NULL;
}

static void *sleep_for_ever(void *how)
{
	struct epoll_event event;
	int word = 0;

	if (strcmp(how, "epoll") == 0)
		epoll_wait(epoll_create1(0), &event, 1, -1);
	else if (strcmp(how, "futex") == 0)
		syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL);
	else
		pthread_mutex_lock(&parking);
	return NULL;
}

static void start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	demand(pthread_create(&thread, NULL, run, argument) == 0, "pthread_create");
}

static void give_jobs(void)
{
	pthread_mutex_lock(&parking);
	start_thread(sleep_for_ever, "epoll");
	start_thread(sleep_for_ever, "futex");
	start_thread(sleep_for_ever, "mutex");
	for (;;) {
		nap(amount_ns);
		pthread_mutex_lock(&mutex);
		n_jobs++;
		pthread_mutex_unlock(&mutex);
		pthread_cond_signal(&has_jobs);
	}
}

int main(int argc, char **argv)
{
	demand(argc == 7, "wrong arguments");
	if (strcmp(argv[2], "any") != 0)
		pin(argv[2]);
	join(argv[1]);
	kind = argv[3];
	amount_ns = strtoll(argv[5], NULL, 10) * 1000;
	sem_init(&semaphore, 0, 1);
	demand(pipe(requests) == 0, "pipe");
	demand(chdir(argv[6]) == 0, argv[6]);

	const int fd = open("blocked", O_RDWR | O_CREAT, 0600);

	demand(ftruncate(fd, sizeof(*blocked_ns)) == 0, "blocked");
	blocked_ns = mmap(NULL, sizeof(*blocked_ns), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (is("thrash")) {
		pages = mmap(NULL, THRASH_SIZE, PROT_READ, MAP_SHARED, open("file", O_RDONLY), 0);
		demand(pages != MAP_FAILED, "file");
	}

	for (long i = strtol(argv[4], NULL, 10); i > 0; i--) {
		if (is("pool"))
			start_thread(take_jobs, NULL);
		else if (is("turns"))
			start_thread(take_turns, NULL);
		else if (is("spin") || is("work") || is("changed"))
			start_thread(keep_working, NULL);
		else
			start_thread(keep_blocking, NULL);
	}
	puts("started");
	fflush(stdout);
	if (is("pool"))
		give_jobs();
	while (is("turns") && write(requests[1], "x", 1) == 1)
		nap(amount_ns);
	pause();
}
