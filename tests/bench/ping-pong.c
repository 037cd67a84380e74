/*
 * Prints the nanoseconds that one context switch takes: ping-pong CPU CGROUP-DIRECTORY
 * CGROUP-DIRECTORY
 *
 * Two processes on one CPU pass a byte back and forth. The result is the median of many short
 * batches, so that whatever else runs on that CPU for a moment does not show.
 */
#include "../programs/placement.h"

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	BATCHES = 101,
	ROUND_TRIPS = 200,
	SWITCHES = 2 * ROUND_TRIPS
};

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void echo(int in, int out)
{
	char byte;

	while (read(in, &byte, 1) == 1)
		if (write(out, &byte, 1) != 1)
			err(EXIT_FAILURE, "write");
}

static uint64_t time_batch(int in, int out)
{
	const uint64_t start = now_ns();
	char byte = 0;

	for (int i = 0; i < ROUND_TRIPS; i++)
		if (write(out, &byte, 1) != 1 || read(in, &byte, 1) != 1)
			errx(EXIT_FAILURE, "the other process has gone");
	return now_ns() - start;
}

static int compare(const void *left, const void *right)
{
	const uint64_t a = *(const uint64_t *)left;
	const uint64_t b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
	uint64_t batches[BATCHES];
	int ping[2];
	int pong[2];

	if (argc != 4)
		errx(2, "usage: ping-pong CPU CGROUP-DIRECTORY CGROUP-DIRECTORY");
	pin(argv[1]);
	if (pipe(ping) < 0 || pipe(pong) < 0)
		err(EXIT_FAILURE, "pipe");

	const pid_t child = fork();

	if (child < 0)
		err(EXIT_FAILURE, "fork");
	if (child == 0) {
		close(ping[1]);
		close(pong[0]);
		join(argv[3]);
		echo(ping[0], pong[1]);
		_exit(EXIT_SUCCESS);
	}
	close(ping[0]);
	close(pong[1]);
	join(argv[2]);

	for (int i = 0; i < BATCHES; i++)
		batches[i] = time_batch(pong[0], ping[1]);
	close(ping[1]);
	waitpid(child, NULL, 0);

	qsort(batches, BATCHES, sizeof(batches[0]), compare);

	const uint64_t median = batches[BATCHES / 2];

	printf("%.1f\n", (double)median / SWITCHES);
	return EXIT_SUCCESS;
}
