#include "daemon/count/waiters.h"

#include "daemon/count/rdma/backend.h"
#include "lib/base/loop.h"

#define TICK_NS (100 * NS_PER_MS)

/* The meter of the first port that the waiter selects, from *next on. */
static struct meter *next_meter(const struct refresh_request *refresh_request,
                                const struct series **next)
{
	for (const struct series *series = *next; series; series = series->next_in_cgroup) {
		if (series->profile->device_kind != DEVICE_RDMA ||
		    !registry_selects_device(series, refresh_request->cgroup,
		                             refresh_request->profile))
			continue;
		*next = series->next_in_cgroup;
		return series->meter;
	}
	return NULL;
}

/* Returns whether there is any port to ask. */
static bool ask(const struct queue *queue, const struct refresh_request *refresh_request,
                uint64_t since_ns)
{
	const struct series *next = queue->registry->devices;
	bool any = false;

	for (struct meter *meter = NULL; (meter = next_meter(refresh_request, &next)); any = true)
		rdma_meter_ask(meter, since_ns);
	return any;
}

static bool can_end(const struct queue *queue, const struct refresh_request *refresh_request,
                    uint64_t now_ns)
{
	const struct series *next = queue->registry->devices;

	if (now_ns >= refresh_request->since_ns + PORT_READER_PATIENCE_NS)
		return true;
	for (const struct meter *meter = NULL; (meter = next_meter(refresh_request, &next));)
		if (!rdma_meter_is_done(meter, refresh_request->since_ns))
			return false;
	return true;
}

static void end(const struct queue *queue, struct refresh_request *refresh_request)
{
	const struct series *next = queue->registry->devices;

	for (struct meter *meter = NULL; (meter = next_meter(refresh_request, &next));)
		rdma_meter_set_due(meter, refresh_request->since_ns);
	refresh_request_cancel(refresh_request);
	refresh_request->done(refresh_request->userdata);
}

void waiters_check(struct queue *queue)
{
	struct refresh_request *refresh_request = TAILQ_FIRST(&queue->list);

	/* One answer can close other connections, so the list is taken anew after each. */
	while (refresh_request) {
		if (can_end(queue, refresh_request, clock_now_ns(CLOCK_MONOTONIC))) {
			end(queue, refresh_request);
			refresh_request = TAILQ_FIRST(&queue->list);
		} else {
			refresh_request = TAILQ_NEXT(refresh_request, link);
		}
	}
}

/*
 * Asking again relieves a stuck thread. It also keeps the ports that have answered from being a
 * second out of date by the time that a slow one is given up.
 */
static void on_tick(evutil_socket_t fd, short what, void *userdata)
{
	struct queue *queue = userdata;
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const struct refresh_request *refresh_request = NULL;

	waiters_check(queue);
	TAILQ_FOREACH(refresh_request, &queue->list, link)
		ask(queue, refresh_request, now_ns);
	if (!TAILQ_EMPTY(&queue->list))
		loop_schedule(queue->timer, TICK_NS);
}

int waiters_init(struct queue *queue, struct event_base *base, const struct registry *registry)
{
	*queue = (struct queue){ .registry = registry, .timer = evtimer_new(base, on_tick, queue) };
	TAILQ_INIT(&queue->list);
	return queue->timer ? 0 : -ENOMEM;
}

void waiters_deinit(struct queue *queue)
{
	loop_remove(TAKE(queue->timer));
}

bool waiters_add(struct queue *queue, struct refresh_request *refresh_request)
{
	refresh_request->since_ns = clock_now_ns(CLOCK_MONOTONIC);
	if (!ask(queue, refresh_request, refresh_request->since_ns))
		return false;
	if (TAILQ_EMPTY(&queue->list))
		loop_schedule(queue->timer, TICK_NS);
	refresh_request->queue = queue;
	TAILQ_INSERT_TAIL(&queue->list, refresh_request, link);
	return true;
}

void waiters_poll(const struct queue *queue)
{
	ask(queue, &(struct refresh_request){}, clock_now_ns(CLOCK_MONOTONIC));
}

void refresh_request_cancel(struct refresh_request *refresh_request)
{
	if (refresh_request->queue)
		TAILQ_REMOVE(&refresh_request->queue->list, refresh_request, link);
	refresh_request->queue = NULL;
}
