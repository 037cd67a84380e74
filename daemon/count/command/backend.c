#include "daemon/count/command/backend.h"

#include "lib/count/command-counters.h"

struct command_meter {
	struct meter meter;
	struct command_counters counters;
};

static struct command_counters *counters_of(struct meter *meter)
{
	return &((struct command_meter *)meter)->counters;
}

static int command_attach(struct meter *meter, struct profile *profile,
                          const struct cgroup_identity *cgroup)
{
	const struct backend_host *host = meter->backend->host;

	return command_counters_init(counters_of(meter), profile, host->sysfs, host->budget,
	                             host->paused);
}

static void command_detach(struct meter *meter)
{
	command_counters_deinit(counters_of(meter));
}

static void command_refresh(struct backend *backend, struct meter *const *meters, size_t count)
{
	for (size_t i = 0; i < count; i++)
		command_counters_read(counters_of(meters[i]));
}

static void command_maintain(struct backend *backend)
{
	struct meter *meter = NULL;

	LIST_FOREACH(meter, &backend->meters, link) {
		command_counters_read(counters_of(meter));
		if (backend->host->paused)
			command_counters_release(counters_of(meter));
	}
}

static void command_totals(const struct meter *meter, bool per_cpu, struct totals *ret)
{
	const struct command_counters *counters = &((const struct command_meter *)meter)->counters;

	for (size_t i = 0; i < counters->profile->events.count; i++)
		totals_row(ret, 0)[i] =
			command_counters_total(counters, i, meter->backend->host->paused);
}

const struct backend_ops command_backend_ops = {
	.backend_size = sizeof(struct backend),
	.meter_size = sizeof(struct command_meter),
	.maintain = command_maintain,
	.attach = command_attach,
	.detach = command_detach,
	.refresh = command_refresh,
	.totals = command_totals,
};
