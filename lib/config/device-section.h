/*
 * What [RDMA] and [Hermon] have in common: lists of words, counters that are no perf events and so
 * are known by name alone, and metrics over those.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/config/profile.h"

/* The key's last entry, or NULL. */
const struct ini_entry *device_section_last(const struct ini_file *file, const struct ini_key *key);

/* Hands over each word of the key's entries. A failure is fatal to the file. */
void device_section_each_word(const struct ini_file *file, const struct ini_key *key,
                              int (*take)(void *userdata, const char *word, uint32_t line,
                                          struct pmud_error *error),
                              void *userdata, struct diagnostics *diagnostics);

/* Both ignore the case of letters. The second does nothing if the part has the counter. */
const struct pmud_event *device_section_find_event(const struct profile *part, const char *name);
int device_section_add_event(struct profile *part, const char *name, uint32_t line,
                             struct pmud_error *error);

/* If open, a counter that a metric names joins the part. Otherwise it must be there. */
void device_section_load_metrics(struct profile *part, const struct ini_file *file,
                                 const struct ini_key *key, bool open,
                                 const struct pmud_encoder *encoder,
                                 struct diagnostics *diagnostics);
