/*
 * The text of each profile that is in force, kept in a saved file. If a profile's file is unusable
 * at a restart, its last good version goes on, and with it its totals.
 */
#pragma once

#include "daemon/config/configuration.h"
#include "daemon/state/saved-file.h"

/*
 * Puts the profiles that the last daemon ran into a configuration that has loaded nothing yet.
 * Opens the file, unless the store keeps no state.
 */
void last_good_restore(struct saved_file *saved, struct fd_store *store,
                       struct configuration *configuration, struct pmud_encoder *encoder);

/* Does nothing if the file is not open. */
void last_good_save(struct saved_file *saved, const struct configuration *configuration);
