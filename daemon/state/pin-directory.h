/*
 * The directory of --pin, on a BPF file system. What is pinned there outlives the daemon until it
 * is removed, or the host is rebooted.
 *
 * One daemon at a time has the directory, by a lock. Each pin's name begins with PIN_PREFIX, which
 * the functions here add. No other entry is ever opened or removed, so other programs may use the
 * same directory.
 */
#pragma once

#include "lib/base/text.h"

#include <pmud/error.h>

#define PIN_PREFIX "pmud-"

struct pin_directory {
	const char *path;
	/* It holds the lock. */
	int fd;
	/* The entries that were there at the start. One that has been claimed is an empty string.
	 */
	struct text_list found;
};

/* Makes the directory if it is missing. path must outlive the object. */
int pin_directory_new(const char *path, struct pin_directory **ret, struct pmud_error *error);
void pin_directory_free(struct pin_directory *pins);

/*
 * Claims a pin that the last daemon left, and returns a descriptor for it. Fails with -ENOENT if
 * there is none, or if another user has made it.
 */
int pin_directory_take(struct pin_directory *pins, const char *name);

/* Pins a map, a program or a link. Whatever had that name is replaced in one step. */
int pin_directory_put(struct pin_directory *pins, const char *name, int fd);

void pin_directory_remove(struct pin_directory *pins, const char *name);

/* Removes the last daemon's pins that nobody has claimed, if their names begin with prefix. */
void pin_directory_drop_unclaimed(struct pin_directory *pins, const char *prefix);
