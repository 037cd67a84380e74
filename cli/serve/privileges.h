/* Who the exporter runs as. Its unit grants nothing; this is for when root starts it by hand. */
#pragma once

#include <pmud/error.h>

enum {
	UID_NOBODY = 65534
};

/*
 * Gives up every capability. Root also becomes nobody in the group pmud, and fails if the daemon's
 * socket is closed to that user. socket may be NULL for the default.
 */
int privileges_drop(const char *socket, struct pmud_error *error);
