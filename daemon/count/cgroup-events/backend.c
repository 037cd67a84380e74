#include "daemon/count/cgroup-events/backend.h"

#include "daemon/count/cgroup-events/meter.h"
#include "daemon/count/poll-timer.h"
#include "daemon/host/cgroup-watch.h"
#include "lib/base/error.h"
#include "lib/perf/counter.h"
#include "lib/perf/diagnose.h"

enum {
	POLL_DUTY = 200,
	/* About what Linux allocates for a perf event and its file. */
	EVENT_MEMORY = 2048
};

struct kernel_backend {
	struct backend backend;
	struct cgroup_watch *watch;
	struct poll_timer poll_timer;
	/* See counter_open_anchor(). It is open while there is a profile to count. */
	int anchor_fd;
	bool in_use;
};

static struct kernel_backend *kernel_of(struct backend *backend)
{
	return (struct kernel_backend *)backend;
}

static bool poll_meters(struct backend *backend)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct meter *base = NULL;
	bool any = false;

	LIST_FOREACH(base, &backend->meters, link) {
		if (!kernel_meter_of(base)->may_multiplex)
			continue;
		kernel_meter_read(kernel_meter_of(base), now_ns, true);
		any = true;
	}
	return any;
}

static uint32_t on_match(void *userdata, const char *path)
{
	const struct backend *backend = userdata;

	return backend->host->match_path(backend, path);
}

static void on_found(void *userdata, const struct watched_cgroup *cgroup, bool is_new)
{
	const struct cgroup_identity identity = { cgroup->path, cgroup->id,
		                                  is_new ? clock_now_ns(CLOCK_REALTIME) : 0 };
	struct backend *backend = userdata;

	backend->host->cgroup_found(backend, &identity);
}

static void on_removed(void *userdata, const struct watched_cgroup *cgroup)
{
	struct backend *backend = userdata;

	backend->host->cgroup_removed(backend, cgroup->id);
}

static int rebuild(struct kernel_meter *meter, struct profile *profile, bool retry_all)
{
	const int r = kernel_meter_rebuild(meter, profile, retry_all);

	if (meter->may_multiplex)
		poll_timer_start(&kernel_of(meter->meter.backend)->poll_timer);
	if (meter->host->budget->denied > 0)
		fd_budget_update(meter->host->budget);
	return r;
}

static int kernel_prepare(struct backend *backend, struct profile *const *profiles, size_t count,
                          struct pmud_error *error)
{
	struct kernel_backend *kernel = kernel_of(backend);

	kernel->in_use = count > 0;
	if (!kernel->in_use)
		closep(&kernel->anchor_fd);
	else if (kernel->anchor_fd < 0)
		kernel->anchor_fd = counter_open_anchor();
	return 0;
}

static void kernel_scan(struct backend *backend)
{
	cgroup_watch_rescan(kernel_of(backend)->watch);
}

static void kernel_sync(struct backend *backend)
{
	if (kernel_of(backend)->in_use)
		cgroup_watch_sync(kernel_of(backend)->watch);
}

static int kernel_attach(struct meter *base, struct profile *profile,
                         const struct cgroup_identity *cgroup)
{
	struct kernel_meter *meter = kernel_meter_of(base);

	meter->host = base->backend->host;
	meter->cgroup = *cgroup;
	return rebuild(meter, profile, false);
}

static int kernel_set_profile(struct meter *meter, struct profile *profile)
{
	const int r = rebuild(kernel_meter_of(meter), profile, true);

	kernel_meter_read(kernel_meter_of(meter), clock_now_ns(CLOCK_MONOTONIC), false);
	return r;
}

static void kernel_refresh(struct backend *backend, struct meter *const *meters, size_t count)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	for (size_t i = 0; i < count; i++)
		kernel_meter_read(kernel_meter_of(meters[i]), now_ns, false);
}

static void kernel_refresh_quietly(struct backend *backend, struct meter *const *meters,
                                   size_t count)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	for (size_t i = 0; i < count; i++)
		kernel_meter_read(kernel_meter_of(meters[i]), now_ns, true);
}

static void kernel_maintain(struct backend *backend)
{
	struct meter *base = NULL;

	cgroup_watch_maintain(kernel_of(backend)->watch);

	/* A rebuild that fails for lack of memory is tried again at the next call. */
	LIST_FOREACH(base, &backend->meters, link)
		if (kernel_meter_wants_rebuild(kernel_meter_of(base)))
			rebuild(kernel_meter_of(base), kernel_meter_of(base)->grid.profile, false);
}

static void kernel_report(struct backend *backend, struct backend_health *health,
                          struct diagnostics *problems)
{
	const struct kernel_backend *kernel = kernel_of(backend);
	const struct cgroup_watch_health *watch = cgroup_watch_health(kernel->watch);
	const struct meter *base = NULL;

	health->cgroups_missed += watch->missed;
	health->overflows += watch->overflows;
	LIST_FOREACH(base, &backend->meters, link)
		health->kernel_memory += kernel_meter_of(base)->n_open * EVENT_MEMORY;

	if (kernel->in_use && diagnose_controller_on_v1())
		diagnostics_add(problems, SEVERITY_ERROR, 0, DIAGNOSE_CONTROLLER_ON_V1);
	if (kernel->in_use && watch->problem.message[0] != '\0')
		diagnostics_add(problems, SEVERITY_WARNING, 0, "%s", watch->problem.message);
}

static void kernel_deinit(struct backend *backend)
{
	struct kernel_backend *kernel = kernel_of(backend);

	cgroup_watch_free(kernel->watch);
	poll_timer_deinit(&kernel->poll_timer);
	closep(&kernel->anchor_fd);
}

static int kernel_init(struct backend *backend, struct pmud_error *error)
{
	const struct cgroup_observer observer = { on_match, on_found, on_removed, backend };
	const struct backend_host *host = backend->host;
	struct kernel_backend *kernel = kernel_of(backend);

	kernel->anchor_fd = -1;
	if (poll_timer_init(&kernel->poll_timer, backend, poll_meters, POLL_DUTY) < 0)
		return error_oom(error);
	return cgroup_watch_new(host->base, host->hierarchy, &observer, &kernel->watch, error);
}

const struct backend_ops kernel_backend_ops = {
	.backend_size = sizeof(struct kernel_backend),
	.meter_size = sizeof(struct kernel_meter),
	.init = kernel_init,
	.deinit = kernel_deinit,
	.maintain = kernel_maintain,
	.report = kernel_report,
	.attach = kernel_attach,
	.detach = kernel_meter_deinit,
	.resume = kernel_meter_resume,
	.set_profile = kernel_set_profile,
	.refresh = kernel_refresh,
	.refresh_quietly = kernel_refresh_quietly,
	.totals = kernel_meter_totals,
	.prepare = kernel_prepare,
	.scan = kernel_scan,
	.sync = kernel_sync,
};
