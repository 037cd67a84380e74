/*
 * Reads a text file in any form that editors save, and turns it into plain UTF-8 with LF line ends.
 */
#pragma once

#include "lib/config/diagnostics.h"

#include <sys/stat.h>

enum {
	TEXT_FILE_SIZE_MAX = 256 * 1024
};

/*
 * Takes byte order marks, UTF-16, CRLF, CR and no-break spaces. The caller owns the text. It is
 * NULL for a failure, which goes into diagnostics.
 */
char *text_file_load(const char *path, struct diagnostics *diagnostics);
char *text_file_load_with_status(const char *path, struct stat *ret_status,
                                 struct diagnostics *diagnostics);

/*
 * For text that came another way: drops byte order marks, and replaces CR, CRLF and no-break
 * spaces.
 */
void text_file_normalise(char *text);
