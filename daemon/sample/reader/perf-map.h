/*
 * In a reader: the /tmp/perf-PID.map in which a JIT names its code. Anyone can write to /tmp and
 * PIDs are used again, so a file counts only if it is of the process's user, or root's and readable
 * by all, and of its lifetime.
 */
#pragma once

#include "daemon/sample/reader/file-id.h"
#include "daemon/sample/reader/protocol.h"
#include "lib/base/buffer.h"

/*
 * task is the process while it lives, and otherwise 0. held is what earlier searches found. Where
 * it can, this fills in the query's owner and ret_directory, whether or not there is a map.
 */
bool perf_map_search(struct perf_map_query *query, uint32_t task, const int held[static READER_FDS],
                     int *ret_directory, struct sighting *ret);

uint64_t perf_map_file_key(const struct sighting *file);

/* Appends the file as a zstd frame. -EFBIG if that would be larger than size_max. */
int perf_map_compress(int fd, size_t size_max, struct buffer *out);

/* For a worker: a descriptor of the text that was compressed, or a negative errno. */
int perf_map_expand(const void *bytes, size_t size);
