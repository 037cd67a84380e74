/*
 * Workers: forked copies of the daemon, for work that takes long or may block.
 *
 * The fork is a snapshot of the daemon's memory, which costs little to take and needs no lock. A
 * worker has a socket to the daemon, and none of the daemon's other descriptors unless
 * worker_hooks.list_descriptors() lists them. It cannot open perf events or load BPF programs, and
 * it dies with the daemon.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Callbacks from the part of the daemon whose data the worker reads. */
struct worker_hooks {
	/* In the daemon: brings the data up to date. */
	void (*before_fork)(void *userdata);
	/*
	 * Fills fds with the descriptors to keep, and returns how many. If fds is NULL, it returns
	 * the most that there can be.
	 */
	size_t (*list_descriptors)(void *userdata, int *fds);
	void *userdata;
	/*
	 * Optional, in the daemon: whether the data has all that happened before that time
	 * (CLOCK_MONOTONIC). A call waits until it has, which must take no more than seconds.
	 */
	bool (*has_caught_up)(void *userdata, uint64_t time_ns);
};

/*
 * Runs in the worker, which then exits. fd is its blocking socket to the daemon. If setup_result
 * is negative, the worker still has descriptors or privileges, and must only report that error.
 */
typedef int (*worker_main)(void *userdata, int fd, int setup_result);

/* Returns the PID, which is also the process group's, and the daemon's end of the socket. */
pid_t worker_start(const struct worker_hooks *hooks, worker_main run, void *userdata, int *ret_fd);
