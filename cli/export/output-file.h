/*
 * The file that an export becomes. It has no name until it is whole, so neither a failure nor a
 * kill leaves half of one, or harms the file that it would have replaced. Standard output, a pipe
 * and a device cannot be replaced, and are written as they stand.
 */
#pragma once

#include <pmud/error.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct output_file {
	int fd;
	/* For messages. */
	const char *name;
	/* What is replaced at the end, or NULL. */
	char *target;
	mode_t mode;
};

#define OUTPUT_FILE_EMPTY \
	{                 \
		.fd = -1  \
	}

bool output_file_is_stdout(const char *path);

/* A path of "-" is the standard output. mode is for a new file, before the umask. */
int output_file_open(struct output_file *file, const char *path, mode_t mode,
                     struct pmud_error *error);
int output_file_write(struct output_file *file, const void *bytes, size_t size,
                      struct pmud_error *error);
int output_file_commit(struct output_file *file, struct pmud_error *error);

/* Discards all that was not committed. */
void output_file_deinit(struct output_file *file);

/* Copies a recording into a file with no name, in $TMPDIR or /var/tmp, and returns that. */
int output_file_spool(int from, struct pmud_error *error);
