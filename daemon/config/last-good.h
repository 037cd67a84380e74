/*
 * The text of each profile that is in force, kept in a memfd in systemd's descriptor store. If a
 * profile's file is unusable at a restart, its last good version goes on, and with it its totals.
 */
#pragma once

#include "daemon/config/configuration.h"
#include "daemon/state/fd-store.h"

struct last_good {
	int fd;
};

/* Puts the profiles that the last daemon ran into a configuration that has loaded nothing yet. */
void last_good_init(struct last_good *last_good, struct fd_store *store,
                    struct configuration *configuration, struct pmud_encoder *encoder);
void last_good_deinit(struct last_good *last_good);

void last_good_save(const struct last_good *last_good, const struct configuration *configuration);
