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
	struct sweeper *sweeper = userdata;

	if (!sweeper->poll(sweeper->backend))
		return;

	const uint64_t period_ns =
		(clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns) * sweeper->duty;

	loop_schedule(sweeper->timer, MIN(MAX(period_ns, PERIOD_MIN_NS), PERIOD_MAX_NS));
}

int sweeper_init(struct sweeper *sweeper, struct backend *backend,
                 bool (*poll)(struct backend *backend), uint32_t duty)
{
	*sweeper = (struct sweeper){ poll, backend, duty,
		                     evtimer_new(backend->host->base, on_timer, sweeper) };
	return sweeper->timer ? 0 : -ENOMEM;
}

void sweeper_deinit(struct sweeper *sweeper)
{
	loop_remove(TAKE(sweeper->timer));
}

void sweeper_start(struct sweeper *sweeper)
{
	if (!evtimer_pending(sweeper->timer, NULL))
		loop_schedule(sweeper->timer, PERIOD_MIN_NS);
}
