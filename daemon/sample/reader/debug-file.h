/*
 * Finds a DSO's debug file inside its container: under /usr/lib/debug/.build-id in the root
 * directory of a process, if that is not the directory that pmud itself sees. Reports read pmud's
 * own.
 *
 * Whoever controls the container controls what is found there. So the file must be readable by
 * every user, and an extract that includes it is used for one cgroup only.
 */
#pragma once

#include "daemon/sample/protocol/messages.h"
#include "daemon/sample/reader/found-file.h"
#include "lib/symbol/parser-client.h"

/*
 * If the DSO is stripped and has such a file, sets ret, and makes id that of the two files
 * together. Otherwise both stay as they are. The parser is only started if the directory exists.
 */
void debug_file_search(const struct dso_request *wanted, const struct found_file *dso,
                       struct parser_client *parser, struct file_id *id, struct found_file *ret);
