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
	 * Fresh memory costs more than reading, so a file starts with few blocks, and gets more if
	 * it keeps going back.
	 */
	INPUT_FILE_BLOCKS_MIN = 32,
	INPUT_FILE_BLOCKS_MAX = 512,
	INPUT_FILE_BLOCK_SPAN = 16 * 1024,
	INPUT_FILE_READ_MAX = 64 * 1024,
	/* For records of this size, such as samples with copies of the stack, blocks only cost
	 * time. */
	INPUT_FILE_LARGE_SIZE = 4096
};

struct input_file {
	int fd;
	bool seekable;
	/* Valid only for a seekable file. */
	uint64_t size;
	struct input_block {
		uint8_t *bytes;
		uint64_t offset;
		size_t length;
	} blocks[INPUT_FILE_BLOCKS_MAX];
	/* How many are in use: a power of two. One is enough for reading from front to back. */
	size_t n_blocks;
	/* The last offset that was not at hand, and how often that has fallen since n_blocks rose.
	 */
	uint64_t last_miss;
	size_t n_rereads;
	/* For input_file_read_exactly(). */
	uint8_t *exact;
};

/* A path of "-" is the standard input. */
int input_file_init(struct input_file *input, const char *path, struct pmud_error *error);
void input_file_deinit(struct input_file *input);

static inline struct input_block *input_file_block(struct input_file *input, uint64_t offset)
{
	const uint64_t number = offset / INPUT_FILE_BLOCK_SPAN;

	/* The second term keeps offsets apart that differ by a power of two, as full rings do. */
	return &input->blocks[(number + number / 128) & (input->n_blocks - 1)];
}

/* Points *ret at the bytes from the offset on that are at hand, and returns their number. */
static inline size_t input_file_cached(struct input_file *input, uint64_t offset,
                                       const uint8_t **ret)
{
	const struct input_block *block = input_file_block(input, offset);
	const uint64_t skipped = offset - block->offset;

	if (skipped >= block->length)
		return 0;
	*ret = block->bytes + skipped;
	return block->length - (size_t)skipped;
}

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
	const size_t cached = input_file_cached(input, offset, ret);

	return cached > 0 && cached >= size ? (ssize_t)size
	                                    : input_file_fetch(input, offset, size, ret);
}

/* The same for a seekable file, past the cache: it reads no other bytes. */
ssize_t input_file_read_exactly(struct input_file *input, uint64_t offset, size_t size,
                                const uint8_t **ret);

/*
 * Copies a pipe to a temporary file, and reads that from now on. The bytes from offset 0 on must
 * still be cached.
 */
int input_file_make_seekable(struct input_file *input, struct pmud_error *error);
