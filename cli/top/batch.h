/* top without a terminal: for each interval it prints every rate table, sorted and untruncated. */
#pragma once

#include "cli/top/watch-stream.h"

/* Prints one interval, or --count of them. Returns the exit status. */
int batch_run(struct watch_stream *stream, const struct invocation *invocation, const char *cgroup);
