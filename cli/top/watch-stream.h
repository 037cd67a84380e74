/*
 * A call of io.pmud.counters.Watch that never blocks. After its first interval it survives restarts
 * of the daemon: it keeps trying to reconnect, and meanwhile reports each missed interval.
 */
#pragma once

#include "cli/common/invocation.h"
#include "lib/client/snapshot.h"

enum watch_stream_event {
	WATCH_STREAM_NOTHING,
	WATCH_STREAM_INTERVAL,
	/* An interval is overdue. */
	WATCH_STREAM_MISSED,
};

struct watch_stream {
	/* Its fd is -1 between attempts to connect. */
	struct varlink connection;
	const char *socket;
	struct buffer parameters;
	uint64_t interval_ns;
	/*
	 * The interval's data. Valid from WATCH_STREAM_INTERVAL until the next call of
	 * watch_stream_next().
	 */
	struct pmud_snapshot *snapshot;
	bool had_interval;
	/* Why intervals are not coming. Empty while they are. */
	struct pmud_error outage;
	/*
	 * In CLOCK_MONOTONIC: when the last interval came or the connection was made, when the next
	 * interval counts as missed, and when to connect again.
	 */
	uint64_t last_heard_ns;
	uint64_t overdue_ns;
	uint64_t retry_ns;
};

/* cgroup may be NULL for all. */
int watch_stream_init(struct watch_stream *stream, const struct invocation *invocation,
                      const char *cgroup, struct pmud_error *error);
void watch_stream_deinit(struct watch_stream *stream);

/*
 * Never blocks. Returns an enum watch_stream_event, or a negative errno. Call it until it returns
 * WATCH_STREAM_NOTHING, and again when connection.fd is readable or at watch_stream_deadline().
 */
int watch_stream_next(struct watch_stream *stream, struct pmud_error *error);
uint64_t watch_stream_deadline(const struct watch_stream *stream);
