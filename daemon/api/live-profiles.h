/*
 * The profiles that clients have installed. Each is a connection, and ends when that closes. They
 * stand among the files' profiles in the configuration, and are never saved.
 */
#pragma once

#include "daemon/varlink/connection.h"
#include "lib/config/diagnostics.h"

struct daemon;

enum {
	LIVE_PROFILES_MAX = 64
};

struct live_profiles {
	/* NULL once the daemon is stopping, when nothing is worth planning again. */
	struct daemon *daemon;
	size_t count;
	uint64_t last_number;
};

/*
 * The connection owns the profile, which is in force when this returns. With children, it counts
 * what the client starts. Fails with -EINVAL if diagnostics holds a fatal fault.
 */
int live_profiles_add(struct live_profiles *profiles, struct connection *connection,
                      const char *text, bool children, struct diagnostics *diagnostics,
                      const char **ret_name);
