/*
 * The file that an export is written to. It has no name until it is committed, so a failure or a
 * kill neither leaves a partial file nor damages the file that it would replace. The standard
 * output, pipes and devices cannot be replaced, and are written directly.
 */
#pragma once

#include <pmud/error.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct output_file {
	/* -1 until it is open. */
	int fd;
	/* The name to use in messages. */
	const char *name;
	/* The path that the commit creates or replaces, or NULL if the file is written directly. */
	char *target;
	mode_t mode;
};

bool output_file_is_stdout(const char *path);

/* A path of "-" is the standard output. mode is for a new file, before the umask. */
int output_file_open(struct output_file *file, const char *path, mode_t mode,
                     struct pmud_error *error);
int output_file_write(struct output_file *file, const void *bytes, size_t size,
                      struct pmud_error *error);

/* Syncs the file, and renames it over the target. */
int output_file_commit(struct output_file *file, struct pmud_error *error);

/* Discards the data unless it was committed. */
void output_file_deinit(struct output_file *file);
