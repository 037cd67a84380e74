/*
 * Reads the s390 runtime instrumentation (RI) control blocks of another process's threads, from its
 * core file or through ptrace. Nothing is ever written to either. After a failure the list holds
 * the threads that could be read.
 */
#pragma once

#include "lib/s390/ri-cpu.h"

#include <stdlib.h>
#include <sys/types.h>

struct ri_thread {
	uint32_t tid;
	/* Whether instrumentation is on, according to the thread's program status word (PSW). */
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

/*
 * Reads the core file of a 64-bit or 31-bit process, on any host. Error messages start with the
 * path.
 */
int ri_threads_read_core(struct ri_threads *threads, const char *path, struct pmud_error *error);

/* Stops each thread for a moment, one at a time. Works only on a host that has the facility. */
int ri_threads_read_process(struct ri_threads *threads, pid_t pid, struct pmud_error *error);
