/*
 * The [Hermon] section, which becomes one device profile. Its events are the clock counter and then
 * one or two event counters, each with its event number in attr.config.
 */
#pragma once

#include "lib/config/profile.h"

#include <sys/stat.h>

extern const struct ini_key hermon_keys[];

/* Does not look at the file that File= names. */
void hermon_section_load(struct profile *profile, const struct ini_file *file,
                         const struct pmud_encoder *encoder, struct diagnostics *diagnostics);

/* For text that is not from a file of root's: if it has the section, it is unusable. */
void hermon_section_refuse(const struct ini_file *file, struct diagnostics *diagnostics);

/*
 * Checks that only root can write the profile's file, whose status is source, and that the block
 * lies inside File=.
 */
void hermon_section_check(const struct profile *profile, const struct stat *source,
                          struct diagnostics *diagnostics);

/* Whether the block lies inside a file that has this status. */
int hermon_section_check_file(const struct profile *part, const struct stat *status,
                              struct pmud_error *error);
