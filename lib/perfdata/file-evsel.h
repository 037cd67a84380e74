/* One event of a perf.data file: its attr, whatever its size and byte order, and its name. */
#pragma once

#include "lib/sample/cursor.h"
#include "lib/sample/record.h"

/*
 * Takes an attr from the cursor, and all the ids from another, or with ids NULL from what follows
 * the attr. Until it is renamed, the event has the name that perf would make up. -EBADMSG, -ENOMEM.
 */
int data_event_new(struct cursor *attr, struct cursor *ids, struct evsel **ret);
void data_event_free(struct evsel *event);

int data_event_add_id(struct evsel *event, uint64_t id);
int data_event_rename(struct evsel *event, const char *name);
