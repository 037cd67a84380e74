#include "daemon/count/backend.h"

#include "lib/base/error.h"

int backend_new(const struct backend_ops *ops, const struct backend_host *host,
                struct backend **ret, struct pmud_error *error)
{
	struct backend *backend = calloc(1, ops->backend_size);

	if (!backend)
		return error_oom(error);
	*backend = (struct backend){ .ops = ops, .host = host };
	*ret = backend;
	return ops->init ? ops->init(backend, error) : 0;
}

void backend_free(struct backend *backend)
{
	if (backend && backend->ops->deinit)
		backend->ops->deinit(backend);
	free(backend);
}

int backend_attach_meter(struct backend *backend, struct profile *profile,
                         const struct cgroup_identity *cgroup, struct meter **ret)
{
	struct meter *meter = calloc(1, backend->ops->meter_size);

	if (!meter)
		return -ENOMEM;
	meter->backend = backend;
	LIST_INSERT_HEAD(&backend->meters, meter, link);
	backend->n_meters++;

	const int r = backend->ops->attach(meter, profile, cgroup);

	if (r < 0)
		backend_detach_meter(meter);
	else
		*ret = meter;
	return r;
}

void backend_detach_meter(struct meter *meter)
{
	if (!meter)
		return;
	meter->backend->ops->detach(meter);
	LIST_REMOVE(meter, link);
	meter->backend->n_meters--;
	wait_totals_free(meter->waits);
	free(meter);
}
