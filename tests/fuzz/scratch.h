/*
 * A target's own directory, which is the current one, and the only place where it can open a file.
 * An input may name any path or user, and must not lead the parser to this host's.
 */
#pragma once

#include "lib/event/encoder.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Makes the bytes a file's content, and returns the path. */
const char *scratch_write(const char *path, const void *data, size_t size);

/* The bytes with a NUL after them, and no slack in which an overrun could hide. */
char *scratch_text(const uint8_t *data, size_t size);

/* Neither end blocks. */
void scratch_socketpair(int fds[2]);

/* Sends the bytes, which must fit in the socket, and then the end of input. */
void scratch_send(int fd, const void *data, size_t size);

/* For one of the machines that seeds.py makes up. tables may be NULL. */
struct pmud_encoder *scratch_encoder(const char *machine, const char *tables);
