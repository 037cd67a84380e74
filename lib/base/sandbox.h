/* The confinement that a parser of untrusted files enters before it reads any. */
#pragma once

#include <pmud/error.h>

/*
 * Closes every descriptor but 0, drops all privileges, and leaves the process able only to receive
 * descriptors, read them, allocate memory and write. If this fails, no file may be parsed.
 */
int sandbox_enter(struct pmud_error *error);
