/*
 * The stream of intervals. Once it has given one it outlasts the daemon: it connects again for as
 * long as it takes, and meanwhile tells of each interval that is missed.
 */
#pragma once

#include "cli/common/verb.h"
#include "cli/top/interval.h"
#include "cli/top/request.h"

enum feed_event {
	FEED_NOTHING,
	FEED_INTERVAL,
	FEED_MISSED,
};

struct feed {
	/* fd is -1 between attempts. */
	struct varlink link;
	const char *socket;
	struct buffer parameters;
	uint64_t interval_ns;
	/* Whole after FEED_INTERVAL, until the next call. */
	struct interval interval;
	bool has_worked;
	/* Why intervals are not coming. Empty while they are. */
	struct pmud_error trouble;
	/* CLOCK_MONOTONIC. */
	uint64_t heard_ns;
	uint64_t overdue_ns;
	uint64_t retry_ns;
};

/* cgroup may be NULL for all. */
int feed_init(struct feed *feed, const struct invocation *invocation, const char *cgroup,
              struct pmud_error *error);
void feed_deinit(struct feed *feed);

/*
 * Never waits. Returns an enum feed_event. Call it until FEED_NOTHING, and again when link.fd is
 * readable or at feed_deadline().
 */
int feed_next(struct feed *feed, struct pmud_error *error);
uint64_t feed_deadline(const struct feed *feed);
