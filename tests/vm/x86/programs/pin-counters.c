/*
 * pin-counters COUNT COMMAND [ARGUMENT]...
 *
 * Keeps that many general counters of every CPU pinned while the command runs, as another tool or a
 * KVM guest would.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	/* Retired branches, which any general counter of Intel's can count, and no fixed one. */
	BRANCHES = 0xc4
};

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_RAW,
		.size = sizeof(attr),
		.config = BRANCHES,
		.pinned = 1,
	};

	if (argc < 3)
		errx(2, "usage: pin-counters COUNT COMMAND [ARGUMENT]...");
	for (long count = strtol(argv[1], NULL, 10); count > 0; count--)
		for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
			if (syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0) < 0)
				err(EXIT_FAILURE, "perf_event_open");
	execvp(argv[2], argv + 2);
	err(EXIT_FAILURE, "%s", argv[2]);
}
