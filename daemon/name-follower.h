/*
 * Connects the table of containers' names to the rest of the daemon: profiles select by its names,
 * counting and sampling follow its changes, and it is saved for the next daemon.
 */
#pragma once

#include "daemon/config/configuration.h"
#include "daemon/count/counting.h"
#include "daemon/sample/sampling.h"

struct name_follower {
	struct counting *counting;
	struct sampling *sampling;
	struct fd_store *store;
};

/* The caller has set the members. It restores the names that the last daemon saved. */
void name_follower_start(struct name_follower *follower);

/* Lets the configuration's profiles select by name. Call it before they are used. */
void name_follower_add_profiles(const struct name_follower *follower,
                                const struct configuration *configuration);

void name_follower_save(const struct name_follower *follower);
