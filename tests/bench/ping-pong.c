/*
 * Times a context switch: ping-pong CPU CGROUP-DIRECTORY CGROUP-DIRECTORY
 *
 * Two processes on one CPU pass a byte back and forth, in many short batches. A shared machine's
 * speed changes from one moment to the next, so each batch is followed by a reference batch, in
 * which one process makes the same system calls with no switch. The program prints the median ratio
 * of the two, and the median nanoseconds of a write and a read in the reference. It does all that
 * once, and again for each line of its input.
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
	BATCHES = 41,
	ROUND_TRIPS = 50,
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
	const double a = *(const double *)left;
	const double b = *(const double *)right;

	return (a > b) - (a < b);
}

static double median(double values[static BATCHES])
{
	qsort(values, BATCHES, sizeof(values[0]), compare);
	return values[BATCHES / 2];
}

static void measure(int in, int out, const int own[static 2])
{
	double ratios[BATCHES];
	double references[BATCHES];

	for (int i = 0; i < BATCHES; i++) {
		const double switch_ns = (double)time_batch(in, out) / SWITCHES;

		references[i] = (double)time_batch(own[0], own[1]) / ROUND_TRIPS;
		ratios[i] = switch_ns / references[i];
	}
	printf("%.4f %.1f\n", median(ratios), median(references));
	fflush(stdout);
}

int main(int argc, char **argv)
{
	char line[16];
	int own[2];
	int ping[2];
	int pong[2];

	if (argc != 4)
		errx(2, "usage: ping-pong CPU CGROUP-DIRECTORY CGROUP-DIRECTORY");
	pin(argv[1]);
	if (pipe(own) < 0 || pipe(ping) < 0 || pipe(pong) < 0)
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

	do
		measure(pong[0], ping[1], own);
	while (fgets(line, sizeof(line), stdin));
	close(ping[1]);
	waitpid(child, NULL, 0);
	return EXIT_SUCCESS;
}
