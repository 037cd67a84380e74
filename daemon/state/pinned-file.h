/*
 * The bytes of a file, in a pinned BPF array, since a BPF file system has no regular files. The
 * array is mapped into memory, and holds the file's size and then its bytes.
 *
 * The daemon may be killed at any instruction. So bytes are written only past the size, which is
 * raised afterwards. Any other write fills a new array, which then takes the old one's name.
 */
#pragma once

#include "daemon/state/pin-directory.h"

#include <stdint.h>
#include <sys/uio.h>

struct pinned_contents {
	uint64_t size;
	char bytes[];
};

struct pinned_file {
	struct pin_directory *pins;
	const char *name;
	/* NULL if the file is not open. The mapping keeps the array alive, with no descriptor. */
	struct pinned_contents *contents;
	size_t mapped_size;
};

/* Fails with -ENOENT if the last daemon left none. name must outlive the object. */
int pinned_file_take(struct pinned_file *file, struct pin_directory *pins, const char *name);
int pinned_file_create(struct pinned_file *file, struct pin_directory *pins, const char *name);
void pinned_file_deinit(struct pinned_file *file);

/* Does nothing if the file is no larger than that. */
void pinned_file_shrink(struct pinned_file *file, size_t size);

/* The file then ends with these parts. offset must not be past its end. */
int pinned_file_write(struct pinned_file *file, size_t offset, const struct iovec *parts,
                      size_t count);
