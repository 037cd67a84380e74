/* The listening socket: systemd's if it passed one, and else one of our own. */
#pragma once

#include "daemon/state/fd-store.h"

#include <pmud/error.h>
#include <sys/types.h>

struct listener {
	int fd;
	/* Set only for a socket that we made, and so must remove. */
	char *own_path;
	ino_t own_inode;
};

#define LISTENER_EMPTY   \
	{                \
		.fd = -1 \
	}

/* path may be NULL for the default. A socket from systemd wins over it. */
int listener_init(struct listener *listener, struct fd_store *store, const char *path,
                  struct pmud_error *error);
void listener_deinit(struct listener *listener);
