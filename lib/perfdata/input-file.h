/*
 * The bytes of a perf.data file, by offset. A file is read through a few cached blocks and is never
 * mapped, so that it neither counts as memory nor raises SIGBUS when someone truncates it. Of a
 * pipe, only what follows the last offset asked for can still be had.
 */
#pragma once

#include <pmud/error.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	/* Records are replayed from as many places at once as the recorder had CPUs. */
	DATA_INPUT_BLOCKS = 127,
	DATA_INPUT_READ_MAX = 64 * 1024
};

struct data_input {
	int fd;
	bool seekable;
	/* A seekable file that is read from front to back, for which one block is enough. */
	bool is_sequential;
	/* Of a seekable file. */
	uint64_t size;
	struct data_block {
		uint8_t *bytes;
		uint64_t offset;
		size_t length;
	} blocks[DATA_INPUT_BLOCKS];
	/* The block that was read from last, or NULL. */
	const struct data_block *recent;
};

/* A path of "-" is the standard input. */
int data_input_init(struct data_input *input, const char *path, struct pmud_error *error);
void data_input_deinit(struct data_input *input);

ssize_t data_input_fetch(struct data_input *input, uint64_t offset, size_t size,
                         const uint8_t **ret);

/*
 * Points at up to DATA_INPUT_READ_MAX bytes, which stay until the next call. Returns how many there
 * are, which is less than size only at the end, or a negative errno.
 */
static inline ssize_t data_input_read(struct data_input *input, uint64_t offset, size_t size,
                                      const uint8_t **ret)
{
	const struct data_block *block = input->recent;

	if (!block || size > block->length || offset - block->offset > block->length - size)
		return data_input_fetch(input, offset, size, ret);
	*ret = block->bytes + (offset - block->offset);
	return (ssize_t)size;
}

/* Copies a pipe, whose first bytes must still be at hand, to a temporary file, and reads that. */
int data_input_make_seekable(struct data_input *input, struct pmud_error *error);
