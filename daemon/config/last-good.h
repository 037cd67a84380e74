/*
 * The text of each profile that is in force, kept in a memfd in systemd's descriptor store. If a
 * profile's file is unusable at a restart, its last good version goes on, and with it its totals.
 */
#pragma once

#include "daemon/config/configuration.h"
#include "daemon/state/fd-store.h"

/*
 * Puts the profiles that the last daemon ran into a configuration that has loaded nothing yet.
 * Returns the memfd, which the caller closes, or a negative number if there is no descriptor store.
 */
int last_good_restore(struct fd_store *store, struct configuration *configuration,
                      struct pmud_encoder *encoder);

/* Does nothing if fd is negative. */
void last_good_save(int fd, const struct configuration *configuration);
