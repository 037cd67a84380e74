/*
 * accesses shared|chosen ROUNDS
 *
 * Loads and stores with known data sources.
 *
 * shared: two threads, on CPUs 0 and 1, each add to a word of their own in one cache line. They
 * also read a line that neither writes, and store far more often to lines that they do not share.
 *
 * chosen: a fixed mix, whose sources are chosen by address; see qemu/guest-interface.h.
 */
#include "qemu/guest-interface.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
	N_THREADS = 2,
	LINE_SIZE = 64,
	WORDS_PER_LINE = LINE_SIZE / sizeof(long),
};

struct line {
	_Alignas(LINE_SIZE) volatile long words[WORDS_PER_LINE];
};

struct thread {
	struct line private_line;
	int index;
	long rounds;
};

static struct line shared_line, read_only_line;
static _Alignas(LINE_SIZE) atomic_int n_started, n_done;

__attribute__((noinline)) static void add_to_shared_line(int index)
{
	shared_line.words[index] += read_only_line.words[0];
}

__attribute__((noinline)) static void store_privately(struct line *line)
{
	for (int i = 0; i < WORDS_PER_LINE; i++)
		line->words[i] = i;
}

/* Neither thread stops before the other has done its rounds, however the host schedules them. */
static void *share(void *argument)
{
	struct thread *thread = argument;
	cpu_set_t cpus = {};

	CPU_SET(thread->index, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0)
		err(EXIT_FAILURE, "cannot run on CPU %d", thread->index);

	n_started++;
	for (long left = thread->rounds; n_done < N_THREADS;) {
		add_to_shared_line(thread->index);
		store_privately(&thread->private_line);
		if (n_started == N_THREADS && --left == 0)
			n_done++;
	}
	return NULL;
}

static void run_shared(long rounds)
{
	struct thread threads[N_THREADS] = { { .index = 0, .rounds = rounds },
		                             { .index = 1, .rounds = rounds } };
	pthread_t other = 0;

	if (pthread_create(&other, NULL, share, &threads[1]) != 0)
		errx(EXIT_FAILURE, "cannot start a thread");
	share(&threads[0]);
	pthread_join(other, NULL);
	printf("shared_line=%p\n", (void *)&shared_line);
}

static inline __attribute__((always_inline)) void load(const volatile char *base,
                                                       enum data_source source, int times)
{
#pragma GCC unroll 16
	for (int i = 0; i < times; i++)
		(void)base[source * PMU_CHOSEN_SIZE];
}

static inline __attribute__((always_inline)) void store(volatile char *base,
                                                        enum data_source source, int times)
{
#pragma GCC unroll 16
	for (int i = 0; i < times; i++)
		base[source * PMU_CHOSEN_SIZE] = 0;
}

/* The loop touches no other memory. test_memory.py has the same numbers. */
__attribute__((noinline)) static void access_chosen(volatile char *base, long rounds)
{
	for (; rounds > 0; rounds--) {
		load(base, SOURCE_L1, 8);
		load(base, SOURCE_L2, 2);
		load(base, SOURCE_L3, 2);
		load(base, SOURCE_HITM, 1);
		load(base, SOURCE_DRAM, 2);
		load(base, SOURCE_REMOTE_HITM, 2);
		load(base, SOURCE_REMOTE_DRAM, 1);
		__atomic_fetch_add(&base[SOURCE_HITM * PMU_CHOSEN_SIZE], 1, __ATOMIC_RELAXED);
		__atomic_fetch_add(&base[SOURCE_HITM * PMU_CHOSEN_SIZE], 1, __ATOMIC_RELAXED);
		store(base, SOURCE_L1, 16);
		store(base, SOURCE_DRAM, 2);
	}
}

static void run_chosen(long rounds)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the model gives this address its meaning. */
	void *wanted = (void *)PMU_CHOSEN_BASE;
	void *base = mmap(wanted, N_SOURCES * PMU_CHOSEN_SIZE, PROT_READ | PROT_WRITE,
	                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	if (base == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map memory at %p", wanted);
	access_chosen(base, rounds);
}

int main(int argc, char **argv)
{
	const long rounds = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

	if (rounds > 0 && strcmp(argv[1], "shared") == 0)
		run_shared(rounds);
	else if (rounds > 0 && strcmp(argv[1], "chosen") == 0)
		run_chosen(rounds);
	else
		errx(2, "usage: accesses shared|chosen ROUNDS");
	return EXIT_SUCCESS;
}
