/* What the helper gives up before it reads a byte of any file. */
#pragma once

#include <pmud/error.h>

/*
 * Closes every descriptor but 0, sheds all privileges, and leaves the process able only to receive
 * descriptors, read them, allocate memory and write. If this fails, no file may be parsed.
 */
int confine_self(struct pmud_error *error);
