/*
 * full-group pinned|flexible COMMAND [ARGUMENT]...
 *
 * Asks for every counter of CPU 0 in one group while the command runs, and prints for how long the
 * group was enabled and how long it ran. A pinned group pushes flexible events aside, so only a
 * flexible one shows whether somebody else still has events there.
 */
#include <err.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	INSTRUCTIONS = 0x08,
	CYCLES = 0x11,
	/* Beside the one that takes only cycles. */
	GENERAL_COUNTERS = 6,
};

static int open_event(uint64_t config, int leader, bool pinned)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_RAW,
		.size = sizeof(attr),
		.config = config,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = leader < 0,
		.pinned = pinned,
	};
	const long fd = syscall(SYS_perf_event_open, &attr, -1, 0, leader, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		err(EXIT_FAILURE, "perf_event_open");
	return (int)fd;
}

static void run(char **command)
{
	pid_t child = 0;
	int status = 0;

	if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) != 0 ||
	    waitpid(child, &status, 0) < 0 || status != 0)
		errx(EXIT_FAILURE, "%s failed", command[0]);
}

int main(int argc, char **argv)
{
	struct {
		uint64_t cycles, enabled_ns, running_ns;
	} counts;

	if (argc < 3)
		errx(2, "usage: full-group pinned|flexible COMMAND [ARGUMENT]...");

	const int leader = open_event(CYCLES, -1, strcmp(argv[1], "pinned") == 0);

	for (int i = 0; i < GENERAL_COUNTERS; i++)
		open_event(INSTRUCTIONS, leader, false);
	if (ioctl(leader, PERF_EVENT_IOC_ENABLE, 0) < 0)
		err(EXIT_FAILURE, "PERF_EVENT_IOC_ENABLE");
	run(argv + 2);
	if (read(leader, &counts, sizeof(counts)) != sizeof(counts))
		errx(EXIT_FAILURE, "the group has lost its counters");
	printf("enabled=%" PRIu64 "\nrunning=%" PRIu64 "\n", counts.enabled_ns, counts.running_ns);
	return EXIT_SUCCESS;
}
