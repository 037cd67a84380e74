/*
 * The control blocks of another process's threads, from its core file or through ptrace. Nothing
 * is ever written to either. After a failure the list holds the threads that could be read.
 */
#pragma once

#include "lib/s390/ri-cpu.h"

#include <stdlib.h>
#include <sys/types.h>

struct ri_thread {
	uint32_t tid;
	/* From its program status word. */
	bool is_on;
	bool has_block;
	struct ri_controls block;
};

struct ri_threads {
	struct ri_thread *items;
	size_t count;
};

static inline void ri_threads_deinit(struct ri_threads *threads)
{
	free(threads->items);
}

/* Of a 64-bit or 31-bit process, on any host. Messages start with the path. */
int ri_threads_read_core(struct ri_threads *threads, const char *path, struct pmud_error *error);

/* Stops each thread for a moment, one at a time. Only a host with the facility has the answer. */
int ri_threads_read_process(struct ri_threads *threads, pid_t pid, struct pmud_error *error);
