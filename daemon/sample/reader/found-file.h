/*
 * A regular file that a reader has found: an O_PATH descriptor, and the file's status at that time.
 * Any of these functions may block on a file system or on a process.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum {
	/* PID 1, whose root directory is the host's. systemd may have given pmud another. */
	FOUND_FILE_HOST_TASK = 1,
	/* Stands for the reader itself. */
	FOUND_FILE_OWN_TASK = 0
};

struct found_file {
	int fd;
	struct statx status;
};

#define FOUND_FILE_EMPTY ((struct found_file){ .fd = -1 })

void found_file_deinit(struct found_file *file);

/* An O_PATH descriptor of the task's root, or -1. */
int found_file_open_root(uint32_t task);

/* An O_PATH descriptor of a path under that root, which no symbolic link can escape from. */
int found_file_open_path(int root_fd, const char *path, int flags);

/*
 * These replace the file that was found before, and return whether the new one is a regular file.
 * The first takes over the descriptor, which may be negative.
 */
bool found_file_take(struct found_file *file, int fd);
bool found_file_by_mapping(struct found_file *file, uint32_t task, uint64_t start, uint64_t end);

/* Opens it for reading. Returns a descriptor or a negative errno. */
int found_file_open(const struct found_file *file);

/* Whether nobody has written to it since it was found. */
bool found_file_is_intact(const struct found_file *file);

/* Whether every user can reach and read it by that path under that root. */
bool found_file_is_public(const struct found_file *file, int root_fd, const char *path);

uint64_t found_file_stamp_ns(struct statx_timestamp stamp);

/*
 * Converts one of a file's times to CLOCK_MONOTONIC. Returns 0 if it is before that clock's start.
 */
uint64_t found_file_monotonic_ns(struct statx_timestamp stamp);
