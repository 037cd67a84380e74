/*
 * Starts pmud's own program anew, under another name, for work that may block. Unlike a worker, the
 * process has none of the daemon's memory. It has a socket to the daemon, and its signals are
 * blocked.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct self_exec {
	/* Its argv[0], by which main() knows what to be. */
	const char *name;
	int socket_type;
	/* The standard stream that its socket replaces. */
	int socket_fd;
	/* Those that it is given, if the daemon has them. */
	const uint32_t *capabilities;
	size_t n_capabilities;
	/* Its one argument, or NULL. */
	const char *argument;
};

/* Returns the PID, and the daemon's end of the socket. */
pid_t self_exec_start(const struct self_exec *program, int *ret_fd);
