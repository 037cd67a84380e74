/* What a test shares with the program under test, in the file $FAILURE_COUNTDOWN. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct countdown {
	/* The allocation or system call that takes its member from 1 to 0 fails. */
	int64_t allocations;
	int64_t calls;
	/* The errno that a call fails with, and the number of the call that failed. */
	int64_t code;
	int64_t number;
	/* False while the dynamic loader runs, so that nothing fails then. */
	int64_t active;
};

static inline struct countdown *countdown_map(void)
{
	const char *path = getenv("FAILURE_COUNTDOWN");
	const int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
	void *shared =
		mmap(NULL, sizeof(struct countdown), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (shared == MAP_FAILED)
		abort();
	close(fd);
	return shared;
}

#define COUNTDOWN_ENDS(member) (__atomic_sub_fetch(&(member), 1, __ATOMIC_RELAXED) == 0)
