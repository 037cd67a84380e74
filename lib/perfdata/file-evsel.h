/* Builds an evsel from an attr in a perf.data file, whatever the attr's size and byte order. */
#pragma once

#include "lib/sample/cursor.h"
#include "lib/sample/record.h"

/*
 * Reads an attr from the cursor attr, and all the event's IDs from the cursor ids, or from what
 * follows the attr if ids is NULL. The evsel is named after its attr, as perf would name it, until
 * it is renamed. Fails with -EBADMSG or -ENOMEM.
 */
int file_evsel_new(struct cursor *attr, struct cursor *ids, struct evsel **ret);
void file_evsel_free(struct evsel *evsel);

/* Both fail only with -ENOMEM. An empty name is ignored. */
int file_evsel_add_id(struct evsel *evsel, uint64_t id);
int file_evsel_rename(struct evsel *evsel, const char *name);
