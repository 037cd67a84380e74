#include "daemon/count/poll-timer.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/loop.h"
#include "lib/perf/scaler.h"

#define PERIOD_MIN_NS (2 * SCALER_WINDOW_NS)
#define PERIOD_MAX_NS (10 * NS_PER_S)

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	const uint64_t started_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
	struct poll_timer *poll_timer = userdata;

	if (!poll_timer->poll(poll_timer->backend))
		return;

	const uint64_t period_ns =
		(clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns) * poll_timer->duty;

	loop_schedule(poll_timer->timer, MIN(MAX(period_ns, PERIOD_MIN_NS), PERIOD_MAX_NS));
}

int poll_timer_init(struct poll_timer *poll_timer, struct backend *backend,
                    bool (*poll)(struct backend *backend), uint32_t duty)
{
	*poll_timer = (struct poll_timer){ poll, backend, duty,
		                           evtimer_new(backend->host->base, on_timer, poll_timer) };
	return poll_timer->timer ? 0 : -ENOMEM;
}

void poll_timer_deinit(struct poll_timer *poll_timer)
{
	loop_remove(TAKE(poll_timer->timer));
}

void poll_timer_start(struct poll_timer *poll_timer)
{
	if (!evtimer_pending(poll_timer->timer, NULL))
		loop_schedule(poll_timer->timer, PERIOD_MIN_NS);
}
