/*
 * What [RDMA] and [Hermon] have in common: lists of words, counters that are no perf events and so
 * are known by name alone, and metrics over those counters. part is a device profile.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/config/profile.h"

/* Calls add for each word of the key's entries. A failure makes the file unusable. */
void device_section_each_word(const struct ini_file *file, const struct ini_key *key,
                              int (*add)(void *userdata, const char *word, uint32_t line,
                                         struct pmud_error *error),
                              void *userdata, struct diagnostics *diagnostics);

/* Both ignore the case of letters. The second does nothing if the part has the counter. */
const struct pmud_event *device_section_find_event(const struct profile *part, const char *name);
int device_section_add_event(struct profile *part, const char *name, uint32_t line,
                             struct pmud_error *error);

/*
 * With add_counters, a counter that a metric names is added to the part. Otherwise it must be there
 * already.
 */
void device_section_load_metrics(struct profile *part, const struct ini_file *file,
                                 const struct ini_key *key, bool add_counters,
                                 const struct pmud_encoder *encoder,
                                 struct diagnostics *diagnostics);
