/*
 * A live profile is one that pmuctl builds from its options and installs over the socket. The
 * daemon runs it until the connection closes.
 */
#pragma once

#include "lib/client/varlink.h"

struct live_profile {
	struct buffer text;
	struct varlink connection;
	/* The name that the daemon gave it, once it is installed. */
	char *name;
	/* Its warnings have been printed before. */
	bool hides_warnings;
};

#define LIVE_PROFILE_EMPTY ((struct live_profile){ .connection = VARLINK_EMPTY })
#define LIVE_PROFILE_LOST "pmud has stopped, and what it had measured is lost"

void live_profile_deinit(struct live_profile *profile);

/* Begins the text with a [Match] for a CGROUP argument. */
void live_profile_match(struct live_profile *profile, const char *cgroup);

/* Adds KEY=VALUE. Line breaks in the value become spaces, so it cannot add other keys. */
void live_profile_add(struct live_profile *profile, const char *key, const char *value);

/*
 * Prints the problems that the daemon finds, and fails if any is an error. If children is true, the
 * profile counts pmuctl's child processes in place of a cgroup. Returns the exit status.
 */
int live_profile_install(struct live_profile *profile, const char *socket, bool children);

/* The same, but if the daemon is not there or refuses, returns a negative errno and prints nothing.
 */
int live_profile_try_install(struct live_profile *profile, const char *socket, bool children,
                             struct pmud_error *error);
