/*
 * A perf.data file as a record_source: in file or pipe mode, in either byte order, plain or
 * compressed with zstd, or a directory from 'perf record --threads'. A replay reads it from front
 * to back, and keeps in memory only the records that wait to be put in time order.
 */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/sample/record-source.h"

#define RECORDING_STDIN_NAME "standard input"

/* A path of "-" is the standard input. Fails only if no record of it can be read. */
int recording_open(const char *path, struct record_source **ret, struct pmud_error *error);

/* The same, with another name for the recording in messages and reports. */
int recording_open_as(const char *path, const char *name, struct record_source **ret,
                      struct pmud_error *error);

void recording_free(struct record_source *source);

/* Whether the path names one of the files that the recording is read from. */
bool recording_has_file(const struct record_source *source, const char *path);

DEFINE_CLEANUP(struct record_source *, recording_free)
