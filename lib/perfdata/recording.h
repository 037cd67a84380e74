/*
 * A perf.data file as a source of records: file or pipe mode, either byte order, plain or zstd, or
 * a directory from 'perf record --threads'. It is read once from front to back, and only the
 * records that wait for their turn are held.
 */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/sample/record-source.h"

/* A path of "-" is the standard input. Fails if there is no recording there at all. */
int recording_open(const char *path, struct record_source **ret, struct pmud_error *error);
void recording_free(struct record_source *source);

/* Whether the path names one of the files that the recording is read from. */
bool recording_has_file(const struct record_source *source, const char *path);

DEFINE_CLEANUP(struct record_source *, recording_free)
