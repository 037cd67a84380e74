/*
 * A reader is the process that does, for the daemon, whatever a tenant can make wait: it reads
 * /proc/PID/maps, and finds, opens and closes files. It is this same program, executed afresh with
 * only the capabilities for that. It parses no binary itself: each goes to a confined helper of its
 * own, so that a file which subverts its parser has no say in the names of any other.
 */
#pragma once

#include <sys/types.h>

/* For main() to call first. In a reader it does not return. */
void reader_enter(int argc, char **argv);

/* Starts one, and returns the socket to it or a negative errno. */
int reader_spawn(pid_t *ret_pid);
