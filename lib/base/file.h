/* Reading small files and directories whole. */
#pragma once

#include "lib/base/text.h"

#include <dirent.h>
#include <stddef.h>
#include <sys/stat.h>

/* Whether it is /dev/null, which reads as an empty file. */
bool file_is_null(const struct stat *status);

/*
 * Reads a regular file, adding a NUL that ret_size, which may be NULL, does not count. Fails with
 * -EFBIG past the limit, and with -EISDIR or -EBADFD for other kinds of file, which could block.
 */
int file_read(int dir_fd, const char *path, size_t limit, char **ret, size_t *ret_size);

/* The same, with the status of the file, taken from the descriptor that was read. */
int file_read_with_status(int dir_fd, const char *path, size_t limit, char **ret, size_t *ret_size,
                          struct stat *ret_status);

/* One sysfs or procfs attribute, without the white space at its end. */
int file_read_attribute(int dir_fd, const char *path, char **ret);

/* Adds the names in an open directory, and closes it. After a failure ret may have some of them. */
int file_list_if(int fd, bool (*wanted)(const struct dirent *entry), struct text_list *ret);

/* The sorted names in a directory, except those that start with a dot. */
int file_list(int dir_fd, const char *path, struct text_list *ret);

/* file_read_attribute() and file_list() on a path that is formatted. */
int file_read_attributef(char **ret, const char *format, ...) __attribute__((format(printf, 2, 3)));
int file_listf(struct text_list *ret, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
