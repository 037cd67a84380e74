/* Sends and receives bytes, with up to READER_FDS descriptors, between the daemon and a reader. */
#pragma once

#include "daemon/sample/protocol/messages.h"

#include <sys/types.h>
#include <sys/uio.h>

/* A bit for each descriptor that is not -1. */
uint32_t reader_fds_mask(const int fds[static READER_FDS]);

void reader_fds_close(int fds[static READER_FDS]);

/* One sendmsg(), with the descriptors that are not -1. The bytes sent, or a negative errno. */
ssize_t reader_socket_send(int socket, const struct iovec *parts, size_t n_parts,
                           const int fds[static READER_FDS], int flags);

/*
 * One recvmsg(). Received descriptors fill ret_fds from the start, and its other entries are left
 * unchanged.
 */
ssize_t reader_socket_receive(int socket, void *bytes, size_t size, int ret_fds[static READER_FDS],
                              int flags);

/* Moves received descriptors to the places that the sender's mask gives. */
void reader_fds_place(int fds[static READER_FDS], uint32_t mask);
