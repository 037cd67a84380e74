#include "daemon/sample/schedule.h"

#include "lib/base/cleanup.h"

#include <sys/param.h>

/* How far the wake-ups may be ahead of the rate of polling. */
#define BURST_NS (5 * SCHEDULE_POLL_NS)

int schedule_init(struct schedule *schedule, struct event_base *base, event_callback_fn callback,
                  void *userdata)
{
	*schedule = (struct schedule){ .timer = evtimer_new(base, callback, userdata) };
	return schedule->timer ? 0 : -ENOMEM;
}

void schedule_deinit(struct schedule *schedule)
{
	schedule_set_walker(schedule, NULL);
	loop_remove(TAKE(schedule->timer));
}

void schedule_set_walker(struct schedule *schedule, struct walker *walker)
{
	const struct event *timer = schedule->timer;

	loop_remove(TAKE(schedule->wakeup));
	schedule->walker = walker;
	schedule->is_flooded = false;
	if (walker)
		schedule->wakeup = event_new(event_get_base(timer), walker_wakeup_fd(walker),
		                             EV_READ | EV_PERSIST, event_get_callback(timer),
		                             event_get_callback_arg(timer));
}

void schedule_take_wakeups(struct schedule *schedule, uint64_t now_ns)
{
	const bool has_woken = schedule->walker && walker_take_wakeups(schedule->walker);

	if (has_woken)
		schedule->wakeups_end_ns =
			MIN(MAX(schedule->wakeups_end_ns, now_ns) + SCHEDULE_POLL_NS,
		            now_ns + 2 * BURST_NS);
	schedule->is_flooded = has_woken && schedule->wakeups_end_ns > now_ns + BURST_NS;
}

int schedule_next(struct schedule *schedule, uint64_t delay_ns)
{
	if (delay_ns > SCHEDULE_POLL_NS && !schedule->is_flooded && schedule->wakeup &&
	    event_add(schedule->wakeup, NULL) == 0)
		return loop_schedule(schedule->timer, delay_ns);

	if (schedule->wakeup)
		event_del(schedule->wakeup);
	return loop_schedule(schedule->timer, SCHEDULE_POLL_NS);
}

void schedule_stop(struct schedule *schedule)
{
	event_del(schedule->timer);
	if (schedule->wakeup)
		event_del(schedule->wakeup);
}
