#include "daemon/count/ports.h"

#include "daemon/count/matching.h"
#include "daemon/count/rdma/backend.h"

/* It bounds what the reset of a port can hide while no client reads. */
#define PORT_POLL_NS (10 * NS_PER_S)

void ports_answered(void *userdata)
{
	_cleanup_(totals_deinit) struct totals totals = {};
	struct counting *counting = userdata;

	/* So that a port's rates start with its first answer, and not when a client first asks. */
	for (struct series *series = counting->registry.devices; series;
	     series = series->next_in_cgroup)
		if (series->profile->device_kind == DEVICE_RDMA && series->profile->n_metrics > 0)
			series_totals(series, &counting->cpus, false, &totals);
	waiters_check(&counting->queue);
}

bool ports_plan(struct counting *counting)
{
	struct rdma_ports *ports = &counting->ports;

	counting->ports_error = 0;
	if (counting->plan.n_rdma_profiles == 0)
		rdma_ports_deinit(ports);
	else
		counting->ports_error = rdma_ports_update(ports, counting->host.sysfs,
		                                          plan_wants_port, &counting->plan);
	if (!ports->changed)
		return false;
	ports->changed = plan_set_ports(&counting->plan, ports) < 0;
	if (ports->changed)
		counting->ports_error = -ENOMEM;
	return !ports->changed;
}

void ports_follow(struct counting *counting)
{
	if (!ports_plan(counting))
		return;

	for (struct series *series = counting->registry.devices, *next = NULL; series;
	     series = next) {
		const struct plan_entry *planned = plan_find(&counting->plan, series->profile->key);

		next = series->next_in_cgroup;
		if (series->profile->device_kind != DEVICE_RDMA)
			continue;
		if (!planned) {
			rdma_meter_set_gone(series->meter);
			registry_end(&counting->registry, series, &counting->cpus);
		} else if (series_replan(series, planned->profile, &counting->cpus) < 0) {
			counting->ports.changed = true;
		}
	}
	matching_survey_devices(counting);
}

void ports_poll(struct counting *counting)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (now_ns < counting->poll_ns)
		return;
	counting->poll_ns = now_ns + PORT_POLL_NS;
	ports_follow(counting);
	waiters_poll(&counting->queue);
}

bool counting_refresh_async(struct counting *counting, struct refresh_request *refresh_request)
{
	const struct plan *plan = &counting->plan;
	bool concerned = false;

	for (size_t i = 0; i < plan->n_rdma_profiles; i++)
		concerned |= !refresh_request->profile ||
		             text_equal(refresh_request->profile, plan->rdma_profiles[i]->name);
	if (!concerned || !registry_may_select_devices(refresh_request->cgroup))
		return false;
	ports_follow(counting);
	return waiters_add(&counting->queue, refresh_request);
}
