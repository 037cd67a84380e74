/* A profile that is written from the command line, and is in force while its link is open. */
#pragma once

#include "lib/client/varlink.h"

struct live_profile {
	struct buffer text;
	struct varlink link;
	/* The daemon's, once it is installed. */
	char *name;
};

#define LIVE_PROFILE_EMPTY            \
	{                             \
		.link = VARLINK_EMPTY \
	}
#define LIVE_PROFILE_LOST "pmud has stopped, and what it had measured is lost"

void live_profile_deinit(struct live_profile *profile);

/* Begins the text with a [Match] for a CGROUP argument. */
void live_profile_match(struct live_profile *profile, const char *cgroup);

/* Whatever the value holds, it stays on its line. */
void live_profile_add(struct live_profile *profile, const char *key, const char *value);

/* Returns the exit status, having shown the problems. Any error among them is a failure. */
int live_profile_install(struct live_profile *profile, const char *socket, bool children);
