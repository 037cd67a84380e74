#include "daemon/count/rdma/backend.h"

#include "daemon/count/plan.h"
#include "daemon/count/rdma/meter.h"
#include "daemon/count/registry.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"
#include "lib/config/rdma-section.h"

#include <sys/eventfd.h>

/* Ports are read this often without a client, which bounds the counts that a reset can lose. */
#define POLL_NS (10 * NS_PER_S)
/* While requests are pending, they are checked and their reads restarted this often. */
#define RETRY_NS (100 * NS_PER_MS)

struct rdma_backend {
	struct backend backend;
	struct rdma_ports ports;
	/* Why the last look for ports failed, or 0. */
	int ports_error;
	/* CLOCK_MONOTONIC: when the ports are next read without a client. */
	uint64_t poll_ns;
	struct refresh_queue requests;
	struct event *retry_timer;
	/* The reader threads signal it when they have new values. */
	int event_fd;
	struct event *event;
};

static struct rdma_backend *rdma_of(const struct backend *backend)
{
	return (struct rdma_backend *)backend;
}

static bool is_selected(const struct meter *base, const struct refresh_request *request)
{
	return registry_selects_device(rdma_meter_of(base)->profile, request->cgroup,
	                               request->profile);
}

/* Returns whether the request selects any port. */
static bool start_reads(const struct backend *backend, const struct refresh_request *request,
                        uint64_t since_ns)
{
	struct meter *base = NULL;
	bool any = false;

	LIST_FOREACH(base, &backend->meters, link) {
		if (!is_selected(base, request))
			continue;
		rdma_meter_start_read(rdma_meter_of(base), since_ns);
		any = true;
	}
	return any;
}

static bool can_complete(const struct backend *backend, const struct refresh_request *request)
{
	const struct meter *base = NULL;

	if (clock_now_ns(CLOCK_MONOTONIC) >= request->since_ns + PORT_READER_TIMEOUT_NS)
		return true;
	LIST_FOREACH(base, &backend->meters, link)
		if (is_selected(base, request) && !rdma_meter_of(base)->lacks_thread &&
		    !port_reader_is_done(rdma_meter_of(base)->reader, request->since_ns))
			return false;
	return true;
}

static void complete_requests(struct rdma_backend *rdma)
{
	struct refresh_request *request = TAILQ_FIRST(&rdma->requests);
	struct meter *base = NULL;

	while (request) {
		if (!can_complete(&rdma->backend, request)) {
			request = TAILQ_NEXT(request, link);
			continue;
		}
		LIST_FOREACH(base, &rdma->backend.meters, link)
			if (is_selected(base, request))
				rdma_meter_of(base)->due_ns =
					MAX(rdma_meter_of(base)->due_ns, request->since_ns);
		refresh_request_cancel(request);
		request->done(request->userdata);

		/* Sending one reply can close other connections, and so cancel their requests. */
		request = TAILQ_FIRST(&rdma->requests);
	}
}

/*
 * Starting the reads again replaces a thread that is stuck. It also keeps the ports that have
 * answered from being a second out of date by the time that a slow one times out.
 */
static void on_retry_timer(evutil_socket_t fd, short what, void *userdata)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const struct refresh_request *request = NULL;
	struct rdma_backend *rdma = userdata;

	complete_requests(rdma);
	TAILQ_FOREACH(request, &rdma->requests, link)
		start_reads(&rdma->backend, request, now_ns);
	if (!TAILQ_EMPTY(&rdma->requests))
		loop_schedule(rdma->retry_timer, RETRY_NS);
}

/* Every value is collected, so that a reset between two requests loses no more than it must. */
static void on_new_values(evutil_socket_t fd, short what, void *userdata)
{
	struct backend *backend = userdata;
	struct meter *base = NULL;

	eventfd_read(fd, &(eventfd_t){ 0 });
	LIST_FOREACH(base, &backend->meters, link)
		rdma_meter_collect(rdma_meter_of(base));
	backend->host->refreshed(backend);
	complete_requests(rdma_of(backend));
}

static bool rdma_refresh_async(struct backend *backend, struct refresh_request *request)
{
	struct rdma_backend *rdma = rdma_of(backend);

	request->since_ns = clock_now_ns(CLOCK_MONOTONIC);
	if (!start_reads(backend, request, request->since_ns))
		return false;
	if (TAILQ_EMPTY(&rdma->requests))
		loop_schedule(rdma->retry_timer, RETRY_NS);
	request->queue = &rdma->requests;
	TAILQ_INSERT_TAIL(&rdma->requests, request, link);
	return true;
}

static void rdma_refresh(struct backend *backend, struct meter *const *meters, size_t count)
{
	for (size_t i = 0; i < count; i++)
		rdma_meter_collect(rdma_meter_of(meters[i]));
}

static bool rdma_selects_device(const struct profile *profile, const char *port)
{
	return profile->rdma && (!port || rdma_section_selects(profile, port));
}

static bool is_port_wanted(const void *plan, const char *port)
{
	return plan_selects_device(plan, &rdma_backend_ops, NULL, port);
}

/* Adds an entry for each pair of a profile and a port that it selects. */
static int add_ports(struct plan *plan, const struct rdma_ports *ports)
{
	int r = 0;

	for (size_t i = 0; i < plan->n_profiles; i++) {
		for (size_t j = 0; r >= 0 && j < ports->count; j++) {
			_cleanup_(profile_unrefp) struct profile *port_profile = NULL;

			if (rdma_selects_device(plan->profiles[i], ports->items[j].name))
				r = rdma_section_for_port(plan->profiles[i], &ports->items[j],
				                          &port_profile);
			if (port_profile)
				r = plan_add(plan, port_profile);
		}
	}
	return r;
}

static bool rdma_plan_devices(struct backend *backend, struct plan *plan, bool force)
{
	struct rdma_backend *rdma = rdma_of(backend);
	const size_t n_old = plan->count;
	struct meter *base = NULL;

	rdma->ports_error = 0;
	if (is_port_wanted(plan, NULL))
		rdma->ports_error =
			rdma_ports_update(&rdma->ports, backend->host->sysfs, is_port_wanted, plan);
	else
		rdma_ports_deinit(&rdma->ports);
	backend->reserved_fds = rdma->ports.count;
	if (!rdma->ports.changed && !force)
		return false;

	/* After a failure the old entries stay, and the next call tries again. */
	rdma->ports.changed = add_ports(plan, &rdma->ports) < 0;
	if (rdma->ports.changed) {
		plan_remove_devices(plan, DEVICE_RDMA, n_old, plan->count);
		rdma->ports_error = -ENOMEM;
		return false;
	}
	plan_remove_devices(plan, DEVICE_RDMA, 0, n_old);
	LIST_FOREACH(base, &backend->meters, link)
		rdma_meter_of(base)->gone = !plan_find(plan, rdma_meter_of(base)->profile->key);
	return true;
}

static int rdma_attach(struct meter *base, struct profile *profile,
                       const struct cgroup_identity *cgroup)
{
	rdma_meter_of(base)->since_ns = clock_now_ns(CLOCK_REALTIME);
	rdma_meter_of(base)->event_fd = rdma_of(base->backend)->event_fd;
	return rdma_meter_set_profile(base, profile);
}

static void rdma_maintain(struct backend *backend)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (now_ns < rdma_of(backend)->poll_ns)
		return;
	rdma_of(backend)->poll_ns = now_ns + POLL_NS;
	backend->host->follow_devices(backend);
	start_reads(backend, &(struct refresh_request){}, clock_now_ns(CLOCK_MONOTONIC));
}

static void rdma_report(struct backend *backend, struct backend_health *health,
                        struct diagnostics *problems)
{
	const int code = rdma_of(backend)->ports_error;

	if (code == -E2BIG)
		diagnostics_add(
			problems, SEVERITY_ERROR, 0,
			"more than %d RDMA ports match, and those past that are not counted",
			RDMA_PORTS_MAX);
	else if (code < 0)
		diagnostics_add(problems, SEVERITY_ERROR, 0, "cannot look for RDMA ports: %s",
		                strerror(-code));
}

static void rdma_report_profile(const struct backend *backend, const struct profile *profile,
                                struct diagnostics *problems)
{
	rdma_section_warn(profile, &rdma_of(backend)->ports, problems);
}

static int rdma_init(struct backend *backend, struct pmud_error *error)
{
	struct rdma_backend *rdma = rdma_of(backend);
	struct event_base *base = backend->host->base;

	TAILQ_INIT(&rdma->requests);
	rdma->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (rdma->event_fd < 0)
		return error_set(error, error_errno(), "cannot make an eventfd: %m");
	rdma->event = loop_add(base, rdma->event_fd, EV_READ | EV_PERSIST, 0, on_new_values, rdma);
	rdma->retry_timer = evtimer_new(base, on_retry_timer, rdma);
	return rdma->event && rdma->retry_timer ? 0 : error_oom(error);
}

static void rdma_deinit(struct backend *backend)
{
	struct rdma_backend *rdma = rdma_of(backend);

	loop_remove(rdma->retry_timer);
	loop_remove(rdma->event);
	closep(&rdma->event_fd);
	rdma_ports_deinit(&rdma->ports);
}

const struct backend_ops rdma_backend_ops = {
	.backend_size = sizeof(struct rdma_backend),
	.meter_size = sizeof(struct rdma_meter),
	.init = rdma_init,
	.deinit = rdma_deinit,
	.maintain = rdma_maintain,
	.report = rdma_report,
	.report_profile = rdma_report_profile,
	.attach = rdma_attach,
	.detach = rdma_meter_deinit,
	.resume = rdma_meter_resume,
	.set_profile = rdma_meter_set_profile,
	.refresh = rdma_refresh,
	.totals = rdma_meter_totals,
	.selects_device = rdma_selects_device,
	.plan_devices = rdma_plan_devices,
	.refresh_async = rdma_refresh_async,
};
