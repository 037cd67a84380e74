/*
 * Saved state, in two saved files. A checkpoint is a record of the whole state, and an update is a
 * record of later changes. docs/saved-state.md gives the format.
 *
 * A checkpoint is written to the empty file, and only then is the other emptied, so the daemon may
 * be killed at any instruction. Updates are appended to the current file, and one that is cut short
 * is ignored when the file is read.
 */
#pragma once

#include "daemon/state/saved-file.h"
#include "daemon/state/serialize.h"

/* Raise it when an older daemon could misread what is written, and keep reading the older ones. */
enum {
	CHECKPOINT_VERSION = 2
};

struct checkpoint {
	struct saved_file files[2];
	size_t current;
	uint64_t sequence;
	/* Bytes in the current file, and how many of them are the checkpoint itself. */
	size_t size;
	size_t base_size;
};

#define CHECKPOINT_EMPTY ((struct checkpoint){ .files = { { .fd = -1 }, { .fd = -1 } } })

/* The contents of the file that the last daemon left. */
struct checkpoint_image {
	char *bytes;
	/* The checkpoint, then each update. Empty if there is none that can be used. */
	struct deserializer *records;
	size_t count;
};

/*
 * Reads the newest valid file into ret. State that cannot be used is logged, and the call still
 * succeeds. With a store that keeps no state, it leaves the checkpoint disabled.
 */
int checkpoint_init(struct checkpoint *checkpoint, struct fd_store *store,
                    struct checkpoint_image *ret, struct pmud_error *error);
void checkpoint_deinit(struct checkpoint *checkpoint);
void checkpoint_image_deinit(struct checkpoint_image *image);

static inline bool checkpoint_enabled(const struct checkpoint *checkpoint)
{
	return saved_file_is_open(&checkpoint->files[0]);
}

/* Replaces the checkpoint and all its updates with this record. */
int checkpoint_write(struct checkpoint *checkpoint, const struct buffer *record);
/* Adds an update. Fails with -ENODATA until this daemon has written a checkpoint. */
int checkpoint_append(struct checkpoint *checkpoint, const struct buffer *record);
