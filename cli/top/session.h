/* One run of the live screen: waits for keys, intervals and reports, and draws after each. */
#pragma once

#include "cli/top/feed.h"

/* The terminal is open. It is closed again before anything is said. Returns the exit status. */
int session_run(struct feed *feed, const struct invocation *invocation);
