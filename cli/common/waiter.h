/*
 * Waits for a command, a time or a signal, whichever ends a verb. While a command runs, a signal is
 * passed on to it, and only its exit ends the wait.
 */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/types.h>

struct waiter {
	int signal_fd;
	sigset_t old_mask;
	/* 0 if there is none, or it has ended. */
	pid_t child;
	/* The command's, as a shell would give it. */
	int exit_status;
};

#define WAITER_EMPTY            \
	{                       \
		.signal_fd = -1 \
	}
#define WAITER_FOREVER UINT64_MAX

enum waiter_result {
	/* The command has ended, or there is none and a signal came. */
	WAITER_ENDED,
	WAITER_TIME_IS_UP,
	WAITER_HUNG_UP
};

/* Both return the exit status, having said what is wrong. */
int waiter_init(struct waiter *waiter);
int waiter_spawn(struct waiter *waiter, char *const *command);

/* Signals act as before again. */
void waiter_deinit(struct waiter *waiter);

/* deadline_ns is CLOCK_MONOTONIC. daemon_fd is watched for a hang-up, and may be -1. */
enum waiter_result waiter_wait(struct waiter *waiter, int daemon_fd, uint64_t deadline_ns);
