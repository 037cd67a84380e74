/*
 * Gets the text of `pmuctl why` for one cgroup, without blocking. That verb makes several calls,
 * and may measure for seconds, so it runs as a process of its own.
 */
#pragma once

#include "cli/common/invocation.h"

#include <sys/types.h>

struct why_fetcher {
	/* The process and its output, or 0 and -1. */
	pid_t pid;
	int fd;
	/* What it has printed, errors included. It is whole once fd is -1. */
	struct buffer text;
};

#define WHY_FETCHER_EMPTY ((struct why_fetcher){ .fd = -1 })

/*
 * Drops the last answer, and asks again. With an open window, the verb chooses one. A failure to
 * start it becomes the text.
 */
void why_fetcher_start(struct why_fetcher *fetcher, const struct invocation *invocation,
                       const char *pattern, struct time_window window);
void why_fetcher_close(struct why_fetcher *fetcher);

/* Never blocks. Call it when fd is readable. */
void why_fetcher_advance(struct why_fetcher *fetcher);
