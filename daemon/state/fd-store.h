/*
 * systemd's descriptor store, which outlives the daemon until the service is stopped, and the
 * descriptors that systemd passed at start. Without systemd, nothing is stored or passed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct fd_store {
	bool available;
	/* The descriptors that systemd passed. One is -1 once it has been taken. */
	int *fds;
	char **names;
	size_t count;
};

int fd_store_init(struct fd_store *store);
void fd_store_deinit(struct fd_store *store);

/* The next passed descriptor of that name, which the caller then owns, or -1. */
int fd_store_take(struct fd_store *store, const char *name);

/* Closes what nobody has taken, and has systemd close it too. */
void fd_store_drop_unclaimed(struct fd_store *store);

/* systemd keeps copies. Negative descriptors are skipped. */
void fd_store_add(const struct fd_store *store, const char *name, const int *fds, size_t count);
void fd_store_remove(const struct fd_store *store, const char *name);
