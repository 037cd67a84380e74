/*
 * Drops the exporter's privileges. Its systemd unit grants none, so this matters when root starts
 * it by hand.
 */
#pragma once

#include <pmud/error.h>

enum {
	UID_NOBODY = 65534
};

/*
 * Drops every capability. If run as root, it also switches to the user "nobody" in the group pmud,
 * and fails if that user cannot open the daemon's socket. socket may be NULL for the default.
 */
int privileges_drop(const char *socket, struct pmud_error *error);
