/*
 * Waits for whatever ends a measurement: the exit of a command, a deadline or a signal. While a
 * command runs, signals are forwarded to it and do not end the wait.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct wait_loop {
	int signal_fd;
	sigset_t old_mask;
	/* The command, or 0 if there is none or it has exited. */
	pid_t child;
	/* The command's exit status, as a shell would report it. */
	int exit_status;
	/* A signal has come that asks pmuctl to end. */
	bool had_signal;
};

#define WAIT_LOOP_EMPTY ((struct wait_loop){ .signal_fd = -1 })
#define WAIT_LOOP_FOREVER UINT64_MAX

enum wait_loop_result {
	/* The command has ended, or there is none and a signal came. */
	WAIT_LOOP_ENDED,
	WAIT_LOOP_TIME_IS_UP,
	/* The daemon has closed the connection. */
	WAIT_LOOP_HUNG_UP
};

/* Both return the exit status, and print the message of a failure. */
int wait_loop_init(struct wait_loop *loop);
int wait_loop_spawn(struct wait_loop *loop, char *const *command);

/* Restores the signal mask. */
void wait_loop_deinit(struct wait_loop *loop);

/* deadline_ns is CLOCK_MONOTONIC. daemon_fd is watched for a hang-up, and may be -1. */
enum wait_loop_result wait_loop_run(struct wait_loop *loop, int daemon_fd, uint64_t deadline_ns);
