/*
 * Finds and compresses the /tmp/perf-PID.map in which a JIT names its code. Anyone can write to
 * /tmp, and PIDs are reused. So a file is accepted only if it was last written in the process's
 * lifetime, and belongs to the process's user, or to root and is readable by all.
 */
#pragma once

#include "daemon/sample/protocol/messages.h"
#include "daemon/sample/reader/found-file.h"
#include "lib/base/buffer.h"

/*
 * tasks has threads of the process that may be alive, and otherwise 0. held has the descriptors
 * that earlier searches found. Where it can, this sets request->owner and *ret_directory, even if
 * there is no map.
 */
bool perf_map_search(struct perf_map_request *request,
                     const uint32_t tasks[static READER_TASKS_MAX],
                     const int held[static READER_FDS], int *ret_directory, struct found_file *ret);

/* A number that is the same for every version of one file. */
uint64_t perf_map_file_key(const struct found_file *file);

/* Appends the file as a zstd frame. -EFBIG if that would be larger than size_max. */
int perf_map_compress(int fd, size_t size_max, struct buffer *out);
