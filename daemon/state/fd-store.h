/*
 * Where descriptors outlive the daemon, and those that the last daemon left there.
 *
 * That is systemd's descriptor store, which lasts until the service is stopped. With --pin, the BPF
 * objects and the saved files go to a directory of pins instead, which can hold nothing else. With
 * neither, nothing is stored.
 */
#pragma once

#include "daemon/state/pin-directory.h"

#include <stdbool.h>
#include <stddef.h>

struct fd_store {
	/* systemd's store is there. */
	bool available;
	/* The descriptors that systemd passed. One is -1 once it has been taken. */
	int *fds;
	char **names;
	size_t count;
	/* NULL without --pin. */
	struct pin_directory *pins;
};

/* pin_path may be NULL. */
int fd_store_init(struct fd_store *store, const char *pin_path, struct pmud_error *error);
void fd_store_deinit(struct fd_store *store);

static inline bool fd_store_keeps_state(const struct fd_store *store)
{
	return store->available || store->pins;
}

/*
 * The next descriptor of that name, which the caller then owns, or a negative errno. With --pin it
 * is a pin's, and never one from systemd.
 */
int fd_store_take(struct fd_store *store, const char *name);

/* Closes and removes what nobody has taken. */
void fd_store_drop_unclaimed(struct fd_store *store);

/* systemd keeps copies. Negative descriptors are skipped. */
void fd_store_add(const struct fd_store *store, const char *name, const int *fds, size_t count);

/* For a BPF map, program or link, which can also be pinned. */
void fd_store_add_bpf(const struct fd_store *store, const char *name, int fd);

void fd_store_remove(const struct fd_store *store, const char *name);
