/*
 * top's main loop on a terminal: it waits for keys, intervals and reports, and redraws after each.
 */
#pragma once

#include "cli/top/playback.h"
#include "cli/top/watch-stream.h"

/*
 * One of stream and playback is NULL. The terminal must be open. This closes it before printing any
 * error. Returns the exit status.
 */
int screen_run(struct watch_stream *stream, struct playback *playback,
               const struct invocation *invocation);
