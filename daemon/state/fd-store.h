/*
 * systemd's descriptor store, which outlives the daemon until the service is stopped, and the
 * descriptors that systemd passed at start. Without systemd it takes nothing and gives nothing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct store {
	bool available;
	/* As passed. A descriptor is -1 once it has been taken. */
	int *fds;
	char **names;
	size_t count;
};

int store_init(struct store *store);
void store_deinit(struct store *store);

/* The next passed descriptor of that name, which the caller then owns, or -1. */
int store_take(struct store *store, const char *name);

/* Closes what nobody has taken, and has systemd close it too. */
void store_drop_rest(struct store *store);

/* systemd keeps copies. Negative descriptors are skipped. */
void store_add(const struct store *store, const char *name, const int *fds, size_t count);
void store_remove(const struct store *store, const char *name);
