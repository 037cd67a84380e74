/*
 * top's main loop on a terminal: it waits for keys, intervals and reports, and redraws after each.
 */
#pragma once

#include "cli/top/watch-stream.h"

/* The terminal must be open. This closes it before printing any error. Returns the exit status. */
int screen_run(struct watch_stream *stream, const struct invocation *invocation);
