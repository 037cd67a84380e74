#include "cli/top/watch-stream.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"

#include <inttypes.h>

#define RETRY_NS (250 * NS_PER_MS)
/* How late an interval may be before the previous one's values count as out of date. */
#define GRACE_NS (2 * NS_PER_S)

static int start_watch(struct watch_stream *stream, struct pmud_error *error)
{
	stream->retry_ns = clock_now_ns(CLOCK_MONOTONIC) + RETRY_NS;
	return varlink_start_call(&stream->connection, stream->socket, "io.pmud.counters.Watch",
	                          &stream->parameters, true, error);
}

static void reset_deadline(struct watch_stream *stream)
{
	stream->last_heard_ns = clock_now_ns(CLOCK_MONOTONIC);
	stream->overdue_ns = stream->last_heard_ns + stream->interval_ns + GRACE_NS;
	stream->outage.message[0] = '\0';
}

int watch_stream_init(struct watch_stream *stream, const struct invocation *invocation,
                      const char *cgroup, struct pmud_error *error)
{
	const uint64_t interval_ms = invocation->interval_ms > 0 ? invocation->interval_ms : 1000;

	*stream = (struct watch_stream){ VARLINK_EMPTY, invocation->socket,
		                         .interval_ns = interval_ms * NS_PER_MS };
	json_begin_object(&stream->parameters, NULL);
	json_write_string(&stream->parameters, "cgroup", cgroup);
	json_write_string(&stream->parameters, "profile", invocation->profile);
	json_write_count(&stream->parameters, "intervalMs", interval_ms);
	json_end_object(&stream->parameters);
	reset_deadline(stream);
	return start_watch(stream, error);
}

void watch_stream_deinit(struct watch_stream *stream)
{
	varlink_deinit(&stream->connection);
	buffer_deinit(&stream->parameters);
	pmud_snapshot_free(stream->snapshot);
}

uint64_t watch_stream_deadline(const struct watch_stream *stream)
{
	return stream->connection.fd < 0 ? MIN(stream->retry_ns, stream->overdue_ns)
	                                 : stream->overdue_ns;
}

/* Returns 1 once all the replies of an interval have come, and 0 until then. */
static int receive_interval(struct watch_stream *stream, struct pmud_error *error)
{
	if (stream->snapshot && !stream->snapshot->decoder.incomplete)
		pmud_snapshot_free(TAKE(stream->snapshot));
	while (varlink_reply_is_ready(&stream->connection)) {
		const int r = snapshot_receive(&stream->snapshot, &stream->connection, error);

		if (r < 0)
			return r;
		if (pmud_snapshot_elapsed_ns(stream->snapshot) <= 0)
			return error_set(error, -EBADMSG, "pmud's reply is no interval");
		if (!stream->snapshot->decoder.incomplete)
			return 1;
	}
	return 0;
}

int watch_stream_next(struct watch_stream *stream, struct pmud_error *error)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (stream->connection.fd < 0 && now_ns >= stream->retry_ns &&
	    start_watch(stream, &stream->outage) == 0) {
		stream->last_heard_ns = now_ns;
		error_format(&stream->outage, "connected again; waiting for an interval");
	}

	const int r = stream->connection.fd < 0 ? 0 : receive_interval(stream, error);

	if (r > 0) {
		reset_deadline(stream);
		stream->had_interval = true;
		return WATCH_STREAM_INTERVAL;
	}
	/* Withdrawn access is not an outage, and reconnecting would hide it from the user. */
	if (r < 0 && (!stream->had_interval || r == -EACCES))
		return r;
	if (r < 0) {
		if (stream->outage.message[0] == '\0')
			stream->overdue_ns = now_ns;
		stream->outage = *error;
		stream->retry_ns = now_ns + RETRY_NS;
		varlink_deinit(&stream->connection);
		pmud_snapshot_free(TAKE(stream->snapshot));
	}
	if (now_ns < stream->overdue_ns)
		return WATCH_STREAM_NOTHING;

	if (stream->connection.fd >= 0 &&
	    now_ns - stream->last_heard_ns >= stream->interval_ns + GRACE_NS)
		error_format(&stream->outage, "pmud has not answered for %" PRIu64 " seconds",
		             (now_ns - stream->last_heard_ns) / NS_PER_S);
	stream->overdue_ns = now_ns + stream->interval_ns;
	return WATCH_STREAM_MISSED;
}
