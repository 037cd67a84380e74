/*
 * The code that [RDMA] and [Hermon] share. It loads lists of words, counters that are not perf
 * events and so have only a name, and metrics over those counters. The parameter "part" is a device
 * profile, as defined in profile.h.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/config/profile.h"

/* Calls add for each word of the key's entries. A failure makes the file unusable. */
void device_section_each_word(const struct ini_file *file, const struct ini_key *key,
                              int (*add)(void *userdata, const char *word, uint32_t line,
                                         struct pmud_error *error),
                              void *userdata, struct diagnostics *diagnostics);

/*
 * Both compare names without regard to case. Adding a counter that part already has does nothing.
 */
const struct pmud_event *device_section_find_event(const struct profile *part, const char *name);
int device_section_add_event(struct profile *part, const char *name, uint32_t line,
                             struct pmud_error *error);

/*
 * Loads the key's entries as metrics. With add_counters, a counter that a metric names is added to
 * part. Otherwise part must already have that counter.
 */
void device_section_load_metrics(struct profile *part, const struct ini_file *file,
                                 const struct ini_key *key, bool add_counters,
                                 const struct pmud_encoder *encoder,
                                 struct diagnostics *diagnostics);
