/*
 * Reads the bytes of a perf.data file by offset, through a small cache of blocks. The file is never
 * mapped, so it does not count as memory, and truncating it raises no SIGBUS. On a pipe, bytes
 * before the last requested offset are gone.
 */
#pragma once

#include <pmud/error.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	/*
	 * Replaying in time order reads at as many offsets at once as the recorded host had CPUs.
	 */
	INPUT_FILE_BLOCKS = 127,
	INPUT_FILE_READ_MAX = 64 * 1024,
	/* For records of this size, such as samples with copies of the stack, blocks only cost
	 * time. */
	INPUT_FILE_LARGE_SIZE = 4096
};

struct input_file {
	int fd;
	bool seekable;
	/* A seekable file that is read from front to back, for which one block is enough. */
	bool is_sequential;
	/* Valid only for a seekable file. */
	uint64_t size;
	struct input_block {
		uint8_t *bytes;
		uint64_t offset;
		size_t length;
	} blocks[INPUT_FILE_BLOCKS];
	/* For input_file_read_exactly(). */
	uint8_t *exact;
	/* The block that was read from last, or NULL. */
	const struct input_block *recent;
};

/* A path of "-" is the standard input. */
int input_file_init(struct input_file *input, const char *path, struct pmud_error *error);
void input_file_deinit(struct input_file *input);

/* The slow path of input_file_read(). */
ssize_t input_file_fetch(struct input_file *input, uint64_t offset, size_t size,
                         const uint8_t **ret);

/*
 * Points *ret at size bytes, at most INPUT_FILE_READ_MAX, which are valid until the next call.
 * Returns their number, which is less than size only at the end of the file, or a negative errno.
 */
static inline ssize_t input_file_read(struct input_file *input, uint64_t offset, size_t size,
                                      const uint8_t **ret)
{
	const struct input_block *block = input->recent;

	if (!block || size > block->length || offset - block->offset > block->length - size)
		return input_file_fetch(input, offset, size, ret);
	*ret = block->bytes + (offset - block->offset);
	return (ssize_t)size;
}

/* The same for a seekable file, past the cache: it reads no other bytes. */
ssize_t input_file_read_exactly(struct input_file *input, uint64_t offset, size_t size,
                                const uint8_t **ret);

/*
 * Copies a pipe to a temporary file, and reads that from now on. The bytes from offset 0 on must
 * still be cached.
 */
int input_file_make_seekable(struct input_file *input, struct pmud_error *error);
