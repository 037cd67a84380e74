#include "cli/top/feed.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"

#include <inttypes.h>

#define RETRY_NS (250 * NS_PER_MS)
/* How late an interval may be before the last one's figures are withdrawn. */
#define GRACE_NS (2 * NS_PER_S)

static int start(struct feed *feed, struct pmud_error *error)
{
	feed->retry_ns = clock_now_ns(CLOCK_MONOTONIC) + RETRY_NS;
	return request_start(&feed->link, feed->socket, "io.pmud.counters.Watch", &feed->parameters,
	                     true, error);
}

static void note_sign_of_life(struct feed *feed)
{
	feed->heard_ns = clock_now_ns(CLOCK_MONOTONIC);
	feed->overdue_ns = feed->heard_ns + feed->interval_ns + GRACE_NS;
	feed->trouble.message[0] = '\0';
}

int feed_init(struct feed *feed, const struct invocation *invocation, const char *cgroup,
              struct pmud_error *error)
{
	const uint64_t interval_ms = invocation->interval_ms > 0 ? invocation->interval_ms : 1000;

	*feed = (struct feed){ VARLINK_EMPTY, invocation->socket,
		               .interval_ns = interval_ms * NS_PER_MS };
	json_begin_object(&feed->parameters, NULL);
	json_write_string(&feed->parameters, "cgroup", cgroup);
	json_write_string(&feed->parameters, "profile", invocation->profile);
	json_write_count(&feed->parameters, "intervalMs", interval_ms);
	json_end_object(&feed->parameters);
	note_sign_of_life(feed);
	return start(feed, error);
}

void feed_deinit(struct feed *feed)
{
	varlink_deinit(&feed->link);
	buffer_deinit(&feed->parameters);
	interval_deinit(&feed->interval);
}

uint64_t feed_deadline(const struct feed *feed)
{
	return feed->link.fd < 0 ? MIN(feed->retry_ns, feed->overdue_ns) : feed->overdue_ns;
}

/* 1 once the interval is whole. */
static int receive(struct feed *feed, struct pmud_error *error)
{
	struct buffer *input = &feed->link.input;

	if (!feed->interval.incomplete)
		interval_deinit(&feed->interval);
	while (request_is_ready(&feed->link)) {
		const size_t length = strlen(buffer_text(input));
		_cleanup_json_ json_t *other = NULL;
		int r = length < input->length ? interval_add(&feed->interval, input->data, length)
		                               : -EBADMSG;

		if (r == -ENOMEM)
			return error_oom(error);
		/* The link has the words for an error, and for the end of the connection. */
		if (r < 0) {
			r = varlink_receive(&feed->link, &other, error);
			return r < 0 ? r
			             : error_set(error, -EBADMSG, "pmud's reply is no interval");
		}
		input->length -= length + 1;
		memmove(input->data, input->data + length + 1, input->length + 1);
		if (!feed->interval.incomplete)
			return 1;
	}
	return 0;
}

int feed_next(struct feed *feed, struct pmud_error *error)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (feed->link.fd < 0 && now_ns >= feed->retry_ns && start(feed, &feed->trouble) == 0) {
		feed->heard_ns = now_ns;
		error_format(&feed->trouble, "connected again; waiting for an interval");
	}

	const int r = feed->link.fd < 0 ? 0 : receive(feed, error);

	if (r > 0) {
		note_sign_of_life(feed);
		feed->has_worked = true;
		return FEED_INTERVAL;
	}
	/* Withdrawn access is no outage, and connecting again would hide it. */
	if (r < 0 && (!feed->has_worked || r == -EACCES))
		return r;
	if (r < 0) {
		if (feed->trouble.message[0] == '\0')
			feed->overdue_ns = now_ns;
		feed->trouble = *error;
		feed->retry_ns = now_ns + RETRY_NS;
		varlink_deinit(&feed->link);
		interval_deinit(&feed->interval);
	}
	if (now_ns < feed->overdue_ns)
		return FEED_NOTHING;

	if (feed->link.fd >= 0 && now_ns - feed->heard_ns >= feed->interval_ns + GRACE_NS)
		error_format(&feed->trouble, "pmud has not answered for %" PRIu64 " seconds",
		             (now_ns - feed->heard_ns) / NS_PER_S);
	feed->overdue_ns = now_ns + feed->interval_ns;
	return FEED_MISSED;
}
