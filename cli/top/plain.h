/* top without a screen: for each interval, every sheet as a sorted table with nothing cut off. */
#pragma once

#include "cli/top/feed.h"

/* One interval, unless --count says otherwise. Returns the exit status. */
int plain_run(struct feed *feed, const struct invocation *invocation, const char *cgroup);
