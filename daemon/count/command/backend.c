#include "daemon/count/command/backend.h"

#include "daemon/count/command/meter.h"
#include "lib/base/error.h"

struct children_backend {
	struct backend backend;
	const struct backend_host *host;
	LIST_HEAD(, children_meter) meters;
};

static void children_detach(struct meter *base)
{
	struct children_meter *meter = (struct children_meter *)base;

	LIST_REMOVE(meter, link);
	children_meter_deinit(meter);
	free(meter);
}

static int children_attach(struct backend *backend, struct profile *profile,
                           const struct cgroup_name *cgroup, struct meter **ret)
{
	struct children_backend *children = (struct children_backend *)backend;
	struct children_meter *meter = malloc(sizeof(*meter));

	if (!meter)
		return -ENOMEM;
	*meter = (struct children_meter){ .meter.backend = backend, .host = children->host };
	LIST_INSERT_HEAD(&children->meters, meter, link);

	const int r = children_meter_open(meter, profile);

	if (r < 0) {
		children_detach(&meter->meter);
		return r;
	}
	*ret = &meter->meter;
	return 0;
}

/* Such a profile never changes, and ends with its connection, so before any restart. */
static int children_replan(struct meter *meter, struct profile *profile)
{
	return 0;
}

static void children_refresh(struct backend *backend, struct meter *const *meters, size_t count)
{
	for (size_t i = 0; i < count; i++)
		children_meter_read((struct children_meter *)meters[i]);
}

static void children_totals(const struct meter *meter, bool per_cpu, struct totals *ret)
{
	children_meter_totals((const struct children_meter *)meter, ret);
}

static void children_maintain(struct backend *backend)
{
	struct children_backend *children = (struct children_backend *)backend;
	struct children_meter *meter = NULL;

	LIST_FOREACH(meter, &children->meters, link) {
		children_meter_read(meter);
		if (children->host->paused)
			children_meter_release(meter);
	}
}

static void children_free(struct backend *backend)
{
	free(backend);
}

static const struct backend_ops children_ops = {
	.free = children_free,
	.attach = children_attach,
	.replan = children_replan,
	.detach = children_detach,
	.refresh = children_refresh,
	.totals = children_totals,
	.maintain = children_maintain,
};

int children_backend_new(const struct backend_host *host, struct backend **ret,
                         struct pmud_error *error)
{
	struct children_backend *children = malloc(sizeof(*children));

	if (!children)
		return error_oom(error);
	*children = (struct children_backend){ .backend.ops = &children_ops, .host = host };
	*ret = &children->backend;
	return 0;
}
