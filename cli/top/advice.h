/*
 * Messages from the daemon and from other verbs are written for the command line. These functions
 * take out the advice that cannot be followed on top's screen.
 */
#pragma once

#include "lib/base/buffer.h"

/* Appends the text, less each clause that advises an option or a command of pmuctl. */
void advice_remove(struct buffer *out, const char *text);

/* What top offers in place of a command that "pmuctl why" suggests, or NULL. */
const char *advice_for_command(const char *command);
