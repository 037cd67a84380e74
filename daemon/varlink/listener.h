/*
 * The listening socket: systemd's if it passed one, and otherwise one that pmud binds. Only a
 * socket that pmud has bound, and that is still at its path, is ever removed at exit.
 */
#pragma once

#include "daemon/state/fd-store.h"

#include <pmud/error.h>
#include <sys/types.h>

struct listener {
	int fd;
	/* Set only for a socket that pmud has bound, and so must remove. */
	const char *own_path;
	ino_t own_inode;
};

/*
 * path must outlive the listener, or be NULL for the default. It is ignored if systemd has passed a
 * socket.
 */
int listener_init(struct listener *listener, struct fd_store *store, const char *path,
                  struct pmud_error *error);
void listener_deinit(struct listener *listener);
