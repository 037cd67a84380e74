/*
 * Reading from a client's socket and closing it, in ways that the client cannot make block.
 *
 * Before Linux 6.16 a server cannot refuse descriptors that are sent with SCM_RIGHTS. Whoever reads
 * such a message, or closes the socket that holds it, also closes the descriptors, and that takes
 * as long as the sender likes: a TCP socket may linger, and a file may be on a hung FUSE server. So
 * the daemon's thread never consumes such a message, and leaves its socket to another thread.
 */
#pragma once

#include <event2/buffer.h>

/* A queue of sockets, and a thread that exists while there are any to close. */
struct socket_closer;

/* NULL without memory. */
struct socket_closer *socket_closer_new(void);

/* It does not wait for the thread. */
void socket_closer_free(struct socket_closer *closer);

/* Call it before client_socket_read() and client_socket_close(). */
void client_socket_prepare(int fd);

/* Returns the bytes that it has added, or 0 at the end. -EPROTO if descriptors come next. */
int client_socket_read(int fd, struct evbuffer *input);

void client_socket_close(int fd, struct socket_closer *closer);
