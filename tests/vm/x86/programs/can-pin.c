/*
 * can-pin COUNT
 *
 * Succeeds if that many general counters of CPU 0 can be pinned at once, and so are not pinned by
 * anybody else.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	/* Mispredicted branches, which no fixed counter of Intel's can count. */
	BRANCH_MISSES = 0xc5
};

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_RAW,
		.size = sizeof(attr),
		.config = BRANCH_MISSES,
		.pinned = 1,
	};

	if (argc != 2)
		errx(2, "usage: can-pin COUNT");
	for (long count = strtol(argv[1], NULL, 10); count > 0; count--) {
		const long fd = syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0);
		uint64_t value = 0;

		if (fd < 0)
			err(2, "perf_event_open");
		if (read((int)fd, &value, sizeof(value)) != sizeof(value))
			errx(EXIT_FAILURE, "a counter is taken");
	}
	return EXIT_SUCCESS;
}
