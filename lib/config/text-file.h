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
 * Accepts byte order marks, UTF-16, CRLF, CR and no-break spaces. The caller frees the text. On
 * failure it returns NULL, and adds the reason to diagnostics.
 */
char *text_file_load(const char *path, struct diagnostics *diagnostics);
char *text_file_load_with_status(const char *path, struct stat *ret_status,
                                 struct diagnostics *diagnostics);

/*
 * Drops byte order marks, turns CR and CRLF into LF, and turns no-break spaces into spaces, in
 * place. For text that did not come from text_file_load().
 */
void text_file_normalise(char *text);
