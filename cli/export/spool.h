/* Spool files: temporary files without a name, in $TMPDIR or /var/tmp. */
#pragma once

#include "lib/perfdata/recording.h"

/* Returns the descriptor of a new, empty spool file, or a negative errno. */
int spool_create(struct pmud_error *error);

/*
 * Like recording_open(), but the source can always be replayed again, as exports require. A pipe or
 * a socket is first copied to a spool file, which replaces the standard input.
 */
int spool_open_recording(const char *path, struct record_source **ret, struct pmud_error *error);
