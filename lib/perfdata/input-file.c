#include "lib/perfdata/input-file.h"

#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
	BLOCK_SPAN = INPUT_FILE_BLOCK_SPAN,
	/*
	 * Extra bytes after a block's span, so that a record that crosses its end is usually whole.
	 */
	BLOCK_OVERLAP = 1024,
	BLOCK_CAPACITY = BLOCK_SPAN + INPUT_FILE_READ_MAX,
	/* Touching a block for the first time costs about as much as reading it this often. */
	REREADS_PER_BLOCK = 4
};

int input_file_init(struct input_file *input, const char *path, struct pmud_error *error)
{
	struct stat status;

	*input = (struct input_file){
		.fd = text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
		                            : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY),
	};
	if (input->fd < 0 || fstat(input->fd, &status) < 0)
		return error_set(error, error_errno(), "%m");
	if (S_ISDIR(status.st_mode))
		return error_set(error, -EISDIR, "is a directory");
	if (isatty(input->fd))
		return error_set(error, -ENOTTY, "is a terminal, not a recording");
	input->seekable = S_ISREG(status.st_mode);
	input->n_blocks = input->seekable ? INPUT_FILE_BLOCKS_MIN : 1;
	input->size = (uint64_t)status.st_size;
	return 0;
}

void input_file_deinit(struct input_file *input)
{
	closep(&input->fd);
	free(TAKE(input->exact));
	for (size_t i = 0; i < input->n_blocks; i++)
		free(TAKE(input->blocks[i].bytes));
}

static int fill_from_file(int fd, struct input_block *block, uint64_t offset, size_t size)
{
	const size_t needed = offset % BLOCK_SPAN + size;
	const size_t wanted = MAX(needed, BLOCK_SPAN + BLOCK_OVERLAP);

	if (block->offset != offset - offset % BLOCK_SPAN)
		*block = (struct input_block){ block->bytes, offset - offset % BLOCK_SPAN, 0 };
	while (block->length < needed) {
		const ssize_t n = TEMP_FAILURE_RETRY(pread(fd, block->bytes + block->length,
		                                           wanted - block->length,
		                                           (off_t)(block->offset + block->length)));

		if (n <= 0)
			return n < 0 ? error_errno() : 0;
		block->length += (size_t)n;
	}
	return 0;
}

static int fill_from_pipe(int fd, struct input_block *block, uint64_t offset, size_t size)
{
	if (offset < block->offset)
		return -ESPIPE;
	while (block->offset + block->length < offset + size) {
		const size_t consumed = (size_t)MIN(offset - block->offset, block->length);

		block->offset += consumed;
		block->length -= consumed;
		memmove(block->bytes, block->bytes + consumed, block->length);

		const ssize_t n = TEMP_FAILURE_RETRY(
			read(fd, block->bytes + block->length, BLOCK_CAPACITY - block->length));

		if (n <= 0)
			return n < 0 ? error_errno() : 0;
		block->length += (size_t)n;
	}
	return 0;
}

/* Doubles the number of blocks once reading again has cost as much as that does. */
static void count_miss(struct input_file *input, uint64_t offset)
{
	input->n_rereads += offset < input->last_miss;
	input->last_miss = offset;
	if (input->n_blocks > 1 && input->n_blocks < INPUT_FILE_BLOCKS_MAX &&
	    input->n_rereads > REREADS_PER_BLOCK * input->n_blocks) {
		input->n_blocks *= 2;
		input->n_rereads = 0;
	}
}

ssize_t input_file_fetch(struct input_file *input, uint64_t offset, size_t size,
                         const uint8_t **ret)
{
	count_miss(input, offset);

	struct input_block *block = input_file_block(input, offset);

	if (offset > INT64_MAX - BLOCK_CAPACITY)
		return 0;
	if (!block->bytes)
		block->bytes = malloc(BLOCK_CAPACITY);
	if (!block->bytes)
		return -ENOMEM;
	if (offset < block->offset || offset + size > block->offset + block->length) {
		const int r = input->seekable ? fill_from_file(input->fd, block, offset, size)
		                              : fill_from_pipe(input->fd, block, offset, size);

		if (r < 0)
			return r;
		if (offset >= block->offset + block->length)
			return 0;
	}
	*ret = block->bytes + (offset - block->offset);
	return (ssize_t)MIN(size, block->offset + block->length - offset);
}

ssize_t input_file_read_exactly(struct input_file *input, uint64_t offset, size_t size,
                                const uint8_t **ret)
{
	if (!input->exact)
		input->exact = malloc(INPUT_FILE_READ_MAX);
	if (!input->exact)
		return -ENOMEM;
	*ret = input->exact;

	const ssize_t n = TEMP_FAILURE_RETRY(pread(input->fd, input->exact, size, (off_t)offset));

	return n < 0 ? error_errno() : n;
}

int input_file_make_seekable(struct input_file *input, struct pmud_error *error)
{
	_cleanup_(fclosep) FILE *copy = tmpfile();
	const uint8_t *bytes = NULL;
	ssize_t n = 0;

	input->size = 0;
	while (copy && (n = input_file_read(input, input->size, INPUT_FILE_READ_MAX, &bytes)) > 0 &&
	       fwrite(bytes, (size_t)n, 1, copy) == 1)
		input->size += (uint64_t)n;
	if (n < 0)
		return error_set(error, (int)n, "%s", strerror((int)-n));
	if (!copy || n > 0 || fflush(copy) != 0 || dup3(fileno(copy), input->fd, O_CLOEXEC) < 0)
		return error_set(error, error_errno(), "cannot copy it to a temporary file: %m");
	input->blocks[0].length = 0;
	input->seekable = true;
	input->n_blocks = INPUT_FILE_BLOCKS_MIN;
	return 0;
}
