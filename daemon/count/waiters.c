#include "daemon/count/waiters.h"

#include "daemon/base/loop.h"
#include "daemon/count/rdma/backend.h"

#define TICK_NS (100 * NS_PER_MS)

/* The meter of the first port that the waiter selects, from *next on. */
static struct meter *next_meter(const struct waiter *waiter, const struct series **next)
{
	for (const struct series *series = *next; series; series = series->next_in_cgroup) {
		if (series->profile->device_kind != DEVICE_RDMA ||
		    !registry_selects_device(series, waiter->cgroup, waiter->profile))
			continue;
		*next = series->next_in_cgroup;
		return series->meter;
	}
	return NULL;
}

/* Returns whether there is any port to ask. */
static bool ask(const struct waiters *waiters, const struct waiter *waiter, uint64_t since_ns)
{
	const struct series *next = waiters->registry->devices;
	bool any = false;

	for (struct meter *meter = NULL; (meter = next_meter(waiter, &next)); any = true)
		rdma_meter_ask(meter, since_ns);
	return any;
}

static bool can_end(const struct waiters *waiters, const struct waiter *waiter, uint64_t now_ns)
{
	const struct series *next = waiters->registry->devices;

	if (now_ns >= waiter->since_ns + PORT_READER_PATIENCE_NS)
		return true;
	for (const struct meter *meter = NULL; (meter = next_meter(waiter, &next));)
		if (!rdma_meter_is_done(meter, waiter->since_ns))
			return false;
	return true;
}

static void end(const struct waiters *waiters, struct waiter *waiter)
{
	const struct series *next = waiters->registry->devices;

	for (struct meter *meter = NULL; (meter = next_meter(waiter, &next));)
		rdma_meter_set_due(meter, waiter->since_ns);
	waiter_cancel(waiter);
	waiter->done(waiter->userdata);
}

void waiters_check(struct waiters *waiters)
{
	struct waiter *waiter = TAILQ_FIRST(&waiters->list);

	/* One answer can close other connections, so the list is taken anew after each. */
	while (waiter) {
		if (can_end(waiters, waiter, clock_now_ns(CLOCK_MONOTONIC))) {
			end(waiters, waiter);
			waiter = TAILQ_FIRST(&waiters->list);
		} else {
			waiter = TAILQ_NEXT(waiter, link);
		}
	}
}

/*
 * Asking again relieves a stuck thread. It also keeps the ports that have answered from being a
 * second out of date by the time that a slow one is given up.
 */
static void on_tick(evutil_socket_t fd, short what, void *userdata)
{
	struct waiters *waiters = userdata;
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const struct waiter *waiter = NULL;

	waiters_check(waiters);
	TAILQ_FOREACH(waiter, &waiters->list, link)
		ask(waiters, waiter, now_ns);
	if (!TAILQ_EMPTY(&waiters->list))
		loop_schedule(waiters->timer, TICK_NS);
}

int waiters_init(struct waiters *waiters, struct event_base *base, const struct registry *registry)
{
	*waiters = (struct waiters){ .registry = registry,
		                     .timer = evtimer_new(base, on_tick, waiters) };
	TAILQ_INIT(&waiters->list);
	return waiters->timer ? 0 : -ENOMEM;
}

void waiters_deinit(struct waiters *waiters)
{
	loop_remove(TAKE(waiters->timer));
}

bool waiters_add(struct waiters *waiters, struct waiter *waiter)
{
	waiter->since_ns = clock_now_ns(CLOCK_MONOTONIC);
	if (!ask(waiters, waiter, waiter->since_ns))
		return false;
	if (TAILQ_EMPTY(&waiters->list))
		loop_schedule(waiters->timer, TICK_NS);
	waiter->waiters = waiters;
	TAILQ_INSERT_TAIL(&waiters->list, waiter, link);
	return true;
}

void waiters_poll(const struct waiters *waiters)
{
	ask(waiters, &(struct waiter){}, clock_now_ns(CLOCK_MONOTONIC));
}

void waiter_cancel(struct waiter *waiter)
{
	if (waiter->waiters)
		TAILQ_REMOVE(&waiter->waiters->list, waiter, link);
	waiter->waiters = NULL;
}
