/*
 * The [Hermon] section, which selects one block of performance monitor registers of a Mellanox
 * ConnectX (Hermon) adapter. It becomes one device profile, whose events are the clock counter and
 * then one or two event counters, each with its event number in attr.config.
 */
#pragma once

#include "lib/config/profile.h"

#include <sys/stat.h>

extern const struct ini_key hermon_keys[];

/* Does not look at the file that File= names. */
void hermon_section_load(struct profile *profile, const struct ini_file *file,
                         const struct pmud_encoder *encoder, struct diagnostics *diagnostics);

/*
 * For profile text that does not come from a file owned by root: adds a fatal error if the text has
 * a [Hermon] section.
 */
void hermon_section_refuse(const struct ini_file *file, struct diagnostics *diagnostics);

/*
 * Checks that only root can write the profile's file, whose stat() result is source, and that the
 * register block lies inside the file that File= names.
 */
void hermon_section_check(const struct profile *profile, const struct stat *source,
                          struct diagnostics *diagnostics);

/*
 * Fails unless status is that of a regular file which contains the whole register block of part, a
 * device profile.
 */
int hermon_section_check_file(const struct profile *part, const struct stat *status,
                              struct pmud_error *error);
