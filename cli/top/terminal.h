/*
 * Sets the terminal up for curses, and restores it on closing, on being suspended, and on every
 * catchable signal that ends the process. Its state is global, like that of curses.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

/* Returns false, having changed nothing, if $TERM is unknown or cannot move its cursor. */
bool terminal_open(void);
void terminal_close(void);

/*
 * poll() until a time of CLOCK_MONOTONIC. It also returns when the terminal has been resized or the
 * process continued, and the caller must then redraw.
 */
void terminal_wait(struct pollfd *fds, nfds_t n_fds, uint64_t deadline_ns);
