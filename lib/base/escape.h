/*
 * Escapes arbitrary bytes as text. The only escape is %XX, in upper-case hexadecimal: a backslash
 * would collide with the \x2d that systemd puts in unit names.
 */
#pragma once

#include "lib/base/buffer.h"

#include <stdint.h>

/* The length of the UTF-8 character that text starts with, or 0 if it is not valid. */
size_t escape_decode_utf8(const char *text, uint32_t *ret);

/* Reversible: escapes bytes that are not UTF-8, and a percent sign that would read as an escape. */
void escape_path(struct buffer *out, const char *path);

/* The result of escape_path() by value, for use in a message. A very long path is truncated. */
struct path_label {
	char text[2048];
};

struct path_label escape_path_label(const char *path);

/* For display: escapes bytes that are not UTF-8, and characters that a terminal would act on. */
void escape_printable(struct buffer *out, const char *text);

/* Turns escapes back into bytes, in place. %00 and %2F stay, since no name can hold those. */
void escape_undo(char *text);
