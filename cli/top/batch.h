/* top without a terminal: for each interval it prints every rate table, sorted and untruncated. */
#pragma once

#include "cli/top/playback.h"
#include "cli/top/watch-stream.h"

/* Prints one interval, or --count of them. Returns the exit status. */
int batch_run(struct watch_stream *stream, const struct invocation *invocation, const char *cgroup);

/* The same for the past, from the current interval onwards. With --json, it prints those. */
int batch_play(struct playback *playback, const struct invocation *invocation);
