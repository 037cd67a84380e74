/*
 * A file that outlives the daemon, and not a reboot: a memfd in systemd's descriptor store or, with
 * --pin, a pinned file. Neither is on a disk, so nothing here blocks.
 */
#pragma once

#include "daemon/state/fd-store.h"
#include "daemon/state/pinned-file.h"

/* At most one of the two is open. */
struct saved_file {
	int fd;
	struct pinned_file pinned;
};

#define SAVED_FILE_EMPTY ((struct saved_file){ .fd = -1 })

/* Opens the file that the last daemon left, or fails with -ENOENT. name must outlive the object. */
int saved_file_take(struct saved_file *file, struct fd_store *store, const char *name);

/* The same, but makes an empty file if there is none. The store must keep state. */
int saved_file_open(struct saved_file *file, struct fd_store *store, const char *name);
void saved_file_deinit(struct saved_file *file);

static inline bool saved_file_is_open(const struct saved_file *file)
{
	return file->fd >= 0 || file->pinned.contents;
}

/* Gives a copy of all its bytes. */
int saved_file_read(const struct saved_file *file, char **ret, size_t *ret_size);

/* Cuts off what lies past that size. If the file is shorter, write the rest before any read. */
int saved_file_truncate(struct saved_file *file, size_t size);

/* Nothing may lie past the parts' end, so truncate the file first. */
int saved_file_write(struct saved_file *file, size_t offset, const struct iovec *parts,
                     size_t count);
