/*
 * Prints how often the PMU is reached for one switch between two cgroups, as lines of NAME=VALUE:
 * switches CGROUP-DIRECTORY CGROUP-DIRECTORY
 */
#include <cpuid.h>
#include <sys/wait.h>

#include "../../../programs/placement.h"
#include "qemu/guest-interface.h"

enum {
	ROUND_TRIPS = 500
};

struct accesses {
	uint32_t rdpmc;
	uint32_t wrmsr;
	uint32_t rdmsr;
};

static struct accesses accesses_so_far(void)
{
	struct accesses accesses = {};
	uint32_t unused = 0;

	__cpuid(PMU_LEAF_ACCESS_COUNTS, accesses.rdpmc, accesses.wrmsr, accesses.rdmsr, unused);
	return accesses;
}

static void play(int in, int out, int round_trips)
{
	char byte = 0;

	for (int i = 0; i < round_trips; i++)
		if (write(out, &byte, 1) != 1 || read(in, &byte, 1) != 1)
			errx(EXIT_FAILURE, "the other process has gone");
}

int main(int argc, char **argv)
{
	int ping[2];
	int pong[2];
	char byte = 0;

	if (argc != 3)
		errx(2, "usage: switches CGROUP-DIRECTORY CGROUP-DIRECTORY");
	pin("0");
	if (pipe(ping) < 0 || pipe(pong) < 0)
		err(EXIT_FAILURE, "pipe");
	if (fork() == 0) {
		close(ping[1]);
		join(argv[2]);
		while (read(ping[0], &byte, 1) == 1 && write(pong[1], &byte, 1) == 1)
			continue;
		_exit(EXIT_SUCCESS);
	}
	close(pong[1]);
	join(argv[1]);
	play(pong[0], ping[1], 10);

	const struct accesses before = accesses_so_far();

	play(pong[0], ping[1], ROUND_TRIPS);

	const struct accesses after = accesses_so_far();

	close(ping[1]);
	wait(NULL);
	printf("RDPMC=%.2f\nWRMSR=%.2f\nRDMSR=%.2f\n",
	       (after.rdpmc - before.rdpmc) / (2.0 * ROUND_TRIPS),
	       (after.wrmsr - before.wrmsr) / (2.0 * ROUND_TRIPS),
	       (after.rdmsr - before.rdmsr) / (2.0 * ROUND_TRIPS));
	return EXIT_SUCCESS;
}
