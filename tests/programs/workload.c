/*
 * Work with a known answer: workload CGROUP-DIRECTORY KIND AMOUNT [CPU]
 *
 * It joins the cgroup only once it is loaded and ready, so that next to nothing else is counted.
 */
#include "placement.h"

#include <err.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
	CHURN_FAULTS = 20,
	FAULTS_PER_SLEEP = 10
};

static uint64_t now_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static void take_faults(uint64_t pages)
{
	const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	const size_t size = pages * page_size;
	volatile char *memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	madvise((void *)memory, size, MADV_NOHUGEPAGE);
	for (size_t offset = 0; offset < size; offset += page_size)
		memory[offset] = 1;
	munmap((void *)memory, size);
}

static void compute(uint64_t cpu_ms)
{
	const uint64_t end = now_ms(CLOCK_THREAD_CPUTIME_ID) + cpu_ms;

	while (now_ms(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile uint32_t i = 0; i < 10000; i++)
			continue;
}

static void keep_faulting(uint64_t ms)
{
	for (const uint64_t end = now_ms(CLOCK_MONOTONIC) + ms; now_ms(CLOCK_MONOTONIC) < end;) {
		take_faults(500);
		usleep(10000);
	}
}

static void sleep_repeatedly(uint64_t count)
{
	for (uint64_t i = 0; i < count; i++)
		usleep(1000);
}

static void fault_and_sleep(uint64_t count)
{
	for (uint64_t i = 0; i < count; i++) {
		take_faults(FAULTS_PER_SLEEP);
		usleep(1000);
	}
}

/* The kernel accounts these pages to the task as faults, but none is taken. */
static void populate(uint64_t pages)
{
	const size_t size = pages * (size_t)sysconf(_SC_PAGESIZE);

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	usleep(1000);
	if (mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
	         0) == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	usleep(1000);
}

/* Takes the faults twice without leaving the CPU, and between them spins until it gets SIGUSR1. */
static void fault_around_signal(uint64_t pages)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	take_faults(pages);
	if (pages > 1 && write(STDOUT_FILENO, "\n", 1) != 1)
		err(EXIT_FAILURE, "write");
	while (sigtimedwait(&signals, NULL, &(struct timespec){}) < 0 && pages > 1)
		continue;
	take_faults(pages);
}

static void fault_and_stop(uint64_t pages)
{
	usleep(1000);
	take_faults(pages);
	if (pages > 1)
		raise(SIGSTOP);
}

/* A task that is never preempted does the same work, in the same slices, on a busy host. */
static void use_realtime_priority(void)
{
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
}

static const struct kind {
	const char *name;
	void (*run)(uint64_t amount);
	/* Runs at realtime priority. */
	bool exact;
} kinds[] = {
	{ "faults", take_faults, true },
	{ "compute", compute, false },
	{ "memory", keep_faulting, false },
	{ "sleepy", sleep_repeatedly, false },
	{ "fault-and-sleep", fault_and_sleep, false },
	{ "populate", populate, true },
	{ "twice", fault_around_signal, true },
	{ "stop", fault_and_stop, true },
};

/* Makes, runs in and removes one child cgroup after another. The parent gets no work. */
static void churn(const char *directory, uint64_t count)
{
	char children[2][PATH_MAX / 2];

	use_realtime_priority();
	take_faults(1);
	for (uint64_t i = 0; i < count; i++) {
		snprintf(children[i % 2], sizeof(children[0]), "%s/c%" PRIu64, directory, i);
		if (mkdir(children[i % 2], 0755) < 0)
			err(EXIT_FAILURE, "%s", children[i % 2]);
		join(children[i % 2]);
		if (i > 0 && rmdir(children[(i - 1) % 2]) < 0)
			err(EXIT_FAILURE, "%s", children[(i - 1) % 2]);
		take_faults(CHURN_FAULTS);
	}
	join(directory);
	if (count > 0 && rmdir(children[(count - 1) % 2]) < 0)
		err(EXIT_FAILURE, "%s", children[(count - 1) % 2]);
}

int main(int argc, char **argv)
{
	if (argc == 4 && strcmp(argv[2], "churn") == 0) {
		churn(argv[1], strtoull(argv[3], NULL, 10));
		_exit(EXIT_SUCCESS);
	}
	for (size_t i = 0; argc >= 4 && i < sizeof(kinds) / sizeof(kinds[0]); i++) {
		const uint64_t amount = strtoull(argv[3], NULL, 10);

		if (strcmp(kinds[i].name, argv[2]) != 0)
			continue;
		if (argc > 4)
			pin(argv[4]);
		if (kinds[i].exact)
			use_realtime_priority();
		kinds[i].run(1);
		join(argv[1]);
		kinds[i].run(amount);
		_exit(EXIT_SUCCESS);
	}
	errx(2, "usage: workload CGROUP-DIRECTORY KIND AMOUNT [CPU]");
}
