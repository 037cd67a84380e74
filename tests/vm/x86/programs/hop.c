/*
 * Runs briefly on many CPUs: hop CPUS BURSTS INSTRUCTIONS SLEEP-US [CGROUP-DIRECTORY]...
 *
 * Each burst retires that many instructions in user mode, on the next of the first CPUS CPUs, and
 * is followed by a sleep. With directories, it does all that in each of those cgroups in turn.
 */
#include <stdint.h>

#include "../../../programs/placement.h"

enum {
	INSTRUCTIONS_PER_TURN = 16,
	N_OPTIONS = 5
};

static void retire(uint64_t instructions)
{
	uint64_t turns = instructions / INSTRUCTIONS_PER_TURN;

	__asm__ volatile("1: .rept %c1; nop; .endr; sub $1, %0; ja 1b"
	                 : "+r"(turns)
	                 : "i"(INSTRUCTIONS_PER_TURN - 2)
	                 : "cc");
}

static void hop(char **options)
{
	const uint64_t n_cpus = strtoull(options[0], NULL, 10);
	const uint64_t n_bursts = strtoull(options[1], NULL, 10);
	const uint64_t instructions = strtoull(options[2], NULL, 10);
	const useconds_t sleep_us = (useconds_t)strtoul(options[3], NULL, 10);

	for (uint64_t burst = 0; burst < n_bursts; burst++) {
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(burst % n_cpus, &set);
		if (sched_setaffinity(0, sizeof(set), &set) < 0)
			err(EXIT_FAILURE, "sched_setaffinity");
		retire(instructions);
		if (sleep_us > 0)
			usleep(sleep_us);
	}
}

int main(int argc, char **argv)
{
	if (argc < N_OPTIONS)
		errx(2, "usage: hop CPUS BURSTS INSTRUCTIONS SLEEP-US [CGROUP-DIRECTORY]...");
	if (argc == N_OPTIONS)
		hop(argv + 1);
	for (int i = N_OPTIONS; i < argc; i++) {
		join(argv[i]);
		hop(argv + 1);
	}
	return EXIT_SUCCESS;
}
