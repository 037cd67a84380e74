/*
 * The kernel back end: the kernel switches each cgroup's own events in and out.
 *
 * Events that may share a counter are also read on a timer. That keeps scaling windows short when
 * no client asks, so that a total does not depend on whether one does.
 */
#include "base/array.h"
#include "base/error.h"
#include "count/kernel-meter.h"
#include "loop.h"
#include "perf/counter.h"

#define SWEEP_PERIOD_MIN_NS (2 * SCALER_WINDOW_NS)
#define SWEEP_PERIOD_MAX_NS (10 * NS_PER_S)

/* On a large host, sweeps are spread out until they take one part in this many of a CPU. */
enum {
	SWEEP_DUTY = 200
};

struct kernel_backend {
	struct backend backend;
	const struct backend_host *host;
	LIST_HEAD(, kernel_meter) meters;
	struct event *sweep_timer;
	int anchor_fd;
};

static void on_sweep(evutil_socket_t fd, short what, void *userdata)
{
	const uint64_t started_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct kernel_backend *kernel = userdata;
	struct kernel_meter *meter = NULL;
	bool needed = false;

	LIST_FOREACH(meter, &kernel->meters, link) {
		if (meter->may_multiplex)
			kernel_meter_read(meter, now_ns);
		needed |= meter->may_multiplex;
	}

	const uint64_t period_ns =
		(clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns) * SWEEP_DUTY;

	if (needed)
		loop_schedule(kernel->sweep_timer,
		              MIN(MAX(period_ns, SWEEP_PERIOD_MIN_NS), SWEEP_PERIOD_MAX_NS));
}

static int rebuild(struct kernel_meter *meter, struct profile *profile, bool thorough)
{
	struct kernel_backend *kernel = (struct kernel_backend *)meter->meter.backend;
	const int r = kernel_meter_rebuild(meter, profile, thorough);

	if (meter->may_multiplex && !evtimer_pending(kernel->sweep_timer, NULL))
		loop_schedule(kernel->sweep_timer, SWEEP_PERIOD_MIN_NS);
	if (kernel->host->budget->denied > 0)
		budget_update(kernel->host->budget);
	return r;
}

static void kernel_detach(struct meter *base)
{
	struct kernel_meter *meter = (struct kernel_meter *)base;

	LIST_REMOVE(meter, link);
	kernel_meter_deinit(meter);
	free(meter);
}

static int kernel_attach(struct backend *backend, struct profile *profile,
                         const struct cgroup *cgroup, struct meter **ret)
{
	struct kernel_backend *kernel = (struct kernel_backend *)backend;
	struct kernel_meter *meter = malloc(sizeof(*meter));

	if (!meter)
		return -ENOMEM;
	*meter = (struct kernel_meter){ .meter.backend = backend,
		                        .host = kernel->host,
		                        .cgroup = cgroup };
	LIST_INSERT_HEAD(&kernel->meters, meter, link);

	const int r = rebuild(meter, profile, false);

	if (r < 0) {
		kernel_detach(&meter->meter);
		return r;
	}
	*ret = &meter->meter;
	return 0;
}

static int kernel_replan(struct meter *meter, struct profile *profile)
{
	return rebuild((struct kernel_meter *)meter, profile, true);
}

static void kernel_refresh(struct backend *backend, struct meter *const *meters, size_t count)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	for (size_t i = 0; i < count; i++)
		kernel_meter_read((struct kernel_meter *)meters[i], now_ns);
}

static bool kernel_tally(const struct meter *meter, size_t cpu_slot, struct tally *ret)
{
	return kernel_meter_tally((const struct kernel_meter *)meter, cpu_slot, ret);
}

static void kernel_maintain(struct backend *backend)
{
	struct kernel_backend *kernel = (struct kernel_backend *)backend;
	struct kernel_meter *meter = NULL;

	/* One that fails for want of memory still wants it at the next call. */
	LIST_FOREACH(meter, &kernel->meters, link)
		if (kernel_meter_wants_rebuild(meter))
			rebuild(meter, meter->grid.profile, false);
}

static void kernel_free(struct backend *backend)
{
	struct kernel_backend *kernel = (struct kernel_backend *)backend;

	loop_remove(kernel->sweep_timer);
	closep(&kernel->anchor_fd);
	free(kernel);
}

static const struct backend_ops kernel_ops = {
	.name = "kernel",
	.free = kernel_free,
	.attach = kernel_attach,
	.replan = kernel_replan,
	.detach = kernel_detach,
	.refresh = kernel_refresh,
	.tally = kernel_tally,
	.maintain = kernel_maintain,
};

int kernel_backend_new(const struct backend_host *host, struct backend **ret,
                       struct pmud_error *error)
{
	struct kernel_backend *kernel = malloc(sizeof(*kernel));

	if (!kernel)
		return error_oom(error);
	*kernel = (struct kernel_backend){
		.backend.ops = &kernel_ops,
		.host = host,
		.sweep_timer = evtimer_new(host->base, on_sweep, kernel),
		.anchor_fd = counter_open_anchor(),
	};
	if (!kernel->sweep_timer) {
		kernel_free(&kernel->backend);
		return error_oom(error);
	}
	*ret = &kernel->backend;
	return 0;
}
