/*
 * The [Hermon] section, which becomes one part of the profile. Its events are the clock's counter
 * and then the one or two others, each with its event number in attr.config.
 */
#pragma once

#include "lib/config/profile.h"

#include <sys/stat.h>

extern const struct ini_key hermon_keys[];

/* It touches no file. */
void hermon_section_load(struct profile *profile, const struct ini_file *file,
                         const struct pmud_encoder *encoder, struct diagnostics *diagnostics);

/* For text that is not from a file of root's: the section is fatal to it. */
void hermon_section_refuse(const struct ini_file *file, struct diagnostics *diagnostics);

/* Holds the section against the status of the profile's file, and against its window's size. */
void hermon_profile_check(const struct profile *profile, const struct stat *source,
                          struct diagnostics *diagnostics);

/* Whether the block lies inside a file that has this status. */
int hermon_section_check_file(const struct profile *part, const struct stat *status,
                              struct pmud_error *error);
