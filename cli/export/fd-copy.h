/* Blocking writes that retry until everything is written. Both return 0 or a negative errno. */
#pragma once

#include <stddef.h>

int fd_copy_bytes(int to, const void *bytes, size_t size);

/* Copies from the current offset to the end of the file. */
int fd_copy_all(int from, int to);
