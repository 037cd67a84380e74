/*
 * Any number of descriptors, kept in systemd's store as one.
 *
 * systemd compares each descriptor that it is given with all that it has, and does so again at
 * every daemon-reload, so thousands take it many seconds. A bundle is a Unix socket with the
 * descriptors in its unread messages, which keeps them open. The messages are only ever peeked at,
 * so a daemon that is killed while it starts leaves the bundle whole.
 */
#pragma once

#include <stddef.h>

/* Returns the bundle's descriptor. Negative descriptors are skipped. */
int fd_bundle_new(const int *fds, size_t count);

/*
 * Appends copies of the bundle's descriptors to an array that ARRAY_APPEND() has made. The caller
 * owns them, even if this fails.
 */
int fd_bundle_copy(int bundle_fd, int **fds, size_t *count);
