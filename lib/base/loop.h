/* Shorthand for libevent's events. */
#pragma once

#include "lib/base/clock.h"

#include <event2/event.h>

/* NULL without memory. A period of 0 means no timeout. */
static inline struct event *loop_add(struct event_base *base, int fd, short what,
                                     uint64_t period_ns, event_callback_fn callback, void *userdata)
{
	struct event *event = event_new(base, fd, what, callback, userdata);
	const struct timeval period = clock_timeval(period_ns);

	if (event && event_add(event, period_ns > 0 ? &period : NULL) < 0) {
		event_free(event);
		return NULL;
	}
	return event;
}

static inline int loop_schedule(struct event *timer, uint64_t delay_ns)
{
	const struct timeval delay = clock_timeval(delay_ns);

	return event_add(timer, &delay);
}

/* event_free() that takes NULL. */
static inline void loop_remove(struct event *event)
{
	if (event)
		event_free(event);
}
