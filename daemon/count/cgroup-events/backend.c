#include "daemon/count/cgroup-events/backend.h"

#include "daemon/count/cgroup-events/meter.h"
#include "daemon/count/poll-timer.h"
#include "daemon/host/cgroup-watch.h"
#include "lib/base/error.h"
#include "lib/perf/counter.h"
#include "lib/perf/diagnose.h"

enum {
	SWEEP_DUTY = 200
};

/* About what Linux allocates for a perf event and its file. */
enum {
	EVENT_MEMORY = 2048
};

struct kernel_backend {
	struct backend backend;
	const struct backend_host *host;
	LIST_HEAD(, kernel_meter) meters;
	struct cgroup_watch *tree;
	struct sweeper sweeper;
	/* Open while there is a profile to count. */
	int anchor_fd;
	bool in_use;
};

static struct kernel_backend *kernel_of(struct backend *backend)
{
	return (struct kernel_backend *)backend;
}

static bool sweep(void *userdata)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct kernel_backend *kernel = userdata;
	struct kernel_meter *meter = NULL;
	bool needed = false;

	LIST_FOREACH(meter, &kernel->meters, link) {
		if (meter->may_multiplex)
			kernel_meter_read(meter, now_ns);
		needed |= meter->may_multiplex;
	}
	return needed;
}

static uint32_t on_interest(void *userdata, const char *path)
{
	const struct kernel_backend *kernel = userdata;

	return kernel->host->interest(kernel->host->userdata, &kernel->backend, path);
}

static void on_present(void *userdata, const struct cgroup *cgroup, bool born)
{
	const struct cgroup_name name = { cgroup->path, cgroup->id,
		                          born ? clock_now_ns(CLOCK_REALTIME) : 0 };
	struct kernel_backend *kernel = userdata;

	kernel->host->present(kernel->host->userdata, &kernel->backend, &name);
}

static void on_absent(void *userdata, const struct cgroup *cgroup)
{
	struct kernel_backend *kernel = userdata;

	kernel->host->absent(kernel->host->userdata, &kernel->backend, cgroup->id);
}

static int rebuild(struct kernel_meter *meter, struct profile *profile, bool thorough)
{
	const int r = kernel_meter_rebuild(meter, profile, thorough);

	if (meter->may_multiplex)
		sweeper_start(&kernel_of(meter->meter.backend)->sweeper);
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

static void kernel_survey(struct backend *backend)
{
	cgroup_watch_rescan(kernel_of(backend)->tree);
}

static void kernel_sync(struct backend *backend)
{
	if (kernel_of(backend)->in_use)
		cgroup_watch_sync(kernel_of(backend)->tree);
}

static void kernel_detach(struct meter *base)
{
	struct kernel_meter *meter = (struct kernel_meter *)base;

	LIST_REMOVE(meter, link);
	kernel_meter_deinit(meter);
	free(meter);
}

static int kernel_attach(struct backend *backend, struct profile *profile,
                         const struct cgroup_name *cgroup, struct meter **ret)
{
	struct kernel_backend *kernel = kernel_of(backend);
	struct kernel_meter *meter = malloc(sizeof(*meter));

	if (!meter)
		return -ENOMEM;
	*meter = (struct kernel_meter){ .meter.backend = backend,
		                        .host = kernel->host,
		                        .cgroup = *cgroup };
	LIST_INSERT_HEAD(&kernel->meters, meter, link);

	const int r = rebuild(meter, profile, false);

	if (r < 0) {
		kernel_detach(&meter->meter);
		return r;
	}
	*ret = &meter->meter;
	return 0;
}

static int kernel_resume(struct meter *meter, const struct seed *seed)
{
	kernel_meter_resume((struct kernel_meter *)meter, seed);
	return 0;
}

static int kernel_replan(struct meter *meter, struct profile *profile)
{
	const int r = rebuild((struct kernel_meter *)meter, profile, true);

	kernel_meter_read((struct kernel_meter *)meter, clock_now_ns(CLOCK_MONOTONIC));
	return r;
}

static void kernel_refresh(struct backend *backend, struct meter *const *meters, size_t count)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	for (size_t i = 0; i < count; i++)
		kernel_meter_read((struct kernel_meter *)meters[i], now_ns);
}

static void kernel_totals(const struct meter *meter, bool per_cpu, struct totals *ret)
{
	kernel_meter_totals((const struct kernel_meter *)meter, per_cpu, ret);
}

static void kernel_maintain(struct backend *backend)
{
	struct kernel_backend *kernel = kernel_of(backend);
	struct kernel_meter *meter = NULL;

	cgroup_watch_maintain(kernel->tree);

	/* One that fails for want of memory still wants it at the next call. */
	LIST_FOREACH(meter, &kernel->meters, link)
		if (kernel_meter_wants_rebuild(meter))
			rebuild(meter, meter->grid.profile, false);
}

static void kernel_report(struct backend *backend, struct backend_health *health,
                          struct diagnostics *problems)
{
	const struct kernel_backend *kernel = kernel_of(backend);
	const struct cgroup_watch_health *tree = cgroup_watch_health(kernel->tree);
	const struct kernel_meter *meter = NULL;

	health->cgroups_missed += tree->missed;
	health->overflows += tree->overflows;
	LIST_FOREACH(meter, &kernel->meters, link)
		health->kernel_memory += meter->n_open * EVENT_MEMORY;

	if (kernel->in_use && diagnose_controller_on_v1())
		diagnostics_add(problems, SEVERITY_ERROR, 0, DIAGNOSE_CONTROLLER_ON_V1);
	if (kernel->in_use && tree->trouble.message[0] != '\0')
		diagnostics_add(problems, SEVERITY_WARNING, 0, "%s", tree->trouble.message);
}

static void kernel_free(struct backend *backend)
{
	struct kernel_backend *kernel = kernel_of(backend);

	cgroup_watch_free(kernel->tree);
	sweeper_deinit(&kernel->sweeper);
	closep(&kernel->anchor_fd);
	free(kernel);
}

static const struct backend_ops kernel_ops = {
	.free = kernel_free,
	.prepare = kernel_prepare,
	.survey = kernel_survey,
	.sync = kernel_sync,
	.attach = kernel_attach,
	.resume = kernel_resume,
	.replan = kernel_replan,
	.detach = kernel_detach,
	.refresh = kernel_refresh,
	.totals = kernel_totals,
	.maintain = kernel_maintain,
	.report = kernel_report,
};

int kernel_backend_new(const struct backend_host *host, struct backend **ret,
                       struct pmud_error *error)
{
	struct kernel_backend *kernel = malloc(sizeof(*kernel));
	const struct cgroup_observer observer = { on_interest, on_present, on_absent, kernel };

	if (!kernel)
		return error_oom(error);
	*kernel = (struct kernel_backend){
		.backend.ops = &kernel_ops,
		.host = host,
		.sweeper = { .sweep = sweep, .userdata = kernel, .duty = SWEEP_DUTY },
		.anchor_fd = -1,
	};
	*ret = &kernel->backend;

	if (sweeper_init(&kernel->sweeper, host->base) < 0)
		return error_oom(error);
	return cgroup_watch_new(host->base, host->hierarchy, &observer, &kernel->tree, error);
}
