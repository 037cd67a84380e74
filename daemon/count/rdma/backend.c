#include "daemon/count/rdma/backend.h"

#include "daemon/count/rdma/port-total.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"
#include "lib/event/syntax.h"

#include <sys/eventfd.h>
#include <sys/queue.h>

#define CAUSE_ABSENT "this port has no such counter"
#define CAUSE_GONE "the port was removed, and what it counted after its last read is missing"
#define CAUSE_NO_THREAD "pmud cannot start a thread to read the port; raise TasksMax="

struct rdma_meter {
	struct meter meter;
	struct profile *profile;
	struct port_reader *reader;
	/* One for each event. */
	struct port_total *totals;
	/* CLOCK_REALTIME. It stands for the start of every total, which only the device knows. */
	uint64_t since_ns;
	uint64_t due_ns;
	bool extended;
	bool lacks_thread;
	bool gone;
	LIST_ENTRY(rdma_meter) link;
};

struct rdma_backend {
	struct backend backend;
	const struct backend_host *host;
	LIST_HEAD(, rdma_meter) meters;
	int event_fd;
	struct event *event;
};

static void collect(struct rdma_meter *meter)
{
	struct port_sample samples[SYNTAX_EVENTS_MAX];

	port_reader_samples(meter->reader, samples);
	for (size_t i = 0; i < meter->profile->events.count; i++) {
		port_total_add(&meter->totals[i], &samples[i]);
		meter->extended |= port_total_proves_extended(&meter->totals[i]);
	}
}

/* Each lap is taken in, so that a reset between two requests loses no more than it must. */
static void on_lap(evutil_socket_t fd, short what, void *userdata)
{
	struct rdma_backend *rdma = userdata;
	struct rdma_meter *meter = NULL;

	eventfd_read(fd, &(eventfd_t){ 0 });
	LIST_FOREACH(meter, &rdma->meters, link)
		collect(meter);
	rdma->host->answered(rdma->host->userdata);
}

void rdma_meter_ask(struct meter *base, uint64_t since_ns)
{
	struct rdma_meter *meter = (struct rdma_meter *)base;

	meter->lacks_thread = port_reader_ask(meter->reader, since_ns) < 0;
}

bool rdma_meter_is_done(const struct meter *base, uint64_t since_ns)
{
	const struct rdma_meter *meter = (const struct rdma_meter *)base;

	return meter->lacks_thread || port_reader_is_done(meter->reader, since_ns);
}

void rdma_meter_set_due(struct meter *base, uint64_t since_ns)
{
	struct rdma_meter *meter = (struct rdma_meter *)base;

	meter->due_ns = MAX(meter->due_ns, since_ns);
}

void rdma_meter_set_gone(struct meter *meter)
{
	((struct rdma_meter *)meter)->gone = true;
}

static bool has_same_files(const struct pmud_event_list *a, const struct pmud_event_list *b)
{
	for (size_t i = 0; a->count == b->count && i < a->count; i++) {
		const char *x = a->events[i].origin;
		const char *y = b->events[i].origin;

		if (x && y ? !text_equal(x, y) : x != y)
			return false;
	}
	return a->count == b->count;
}

/* The reader is kept where it can be, since a new one would leave a stuck thread behind. */
static int rdma_replan(struct meter *base, struct profile *profile)
{
	struct rdma_meter *meter = (struct rdma_meter *)base;
	const struct pmud_event_list *events = &profile->events;
	const struct pmud_event_list *old = meter->profile ? &meter->profile->events : NULL;
	_cleanup_free_ struct port_total *totals = calloc(events->count, sizeof(*totals));
	struct port_reader *reader = old && has_same_files(old, events) ? meter->reader : NULL;
	const int event_fd = ((struct rdma_backend *)base->backend)->event_fd;

	if (!totals || (!reader && port_reader_new(events, event_fd, &reader) < 0))
		return -ENOMEM;
	if (old)
		collect(meter);

	for (size_t i = 0; i < events->count; i++) {
		const struct pmud_event *event = &events->events[i];
		const size_t place = old ? event_list_find_counter(old, event) : SIZE_MAX;

		if (place != SIZE_MAX)
			totals[i] = meter->totals[place];
		if (event->origin)
			totals[i].counter = rdma_counter_describe(event->name, event->origin);
	}

	if (reader != meter->reader)
		port_reader_free(meter->reader);
	free(meter->totals);
	profile_ref(profile);
	profile_unref(meter->profile);
	meter->reader = reader;
	meter->totals = TAKE(totals);
	meter->profile = profile;
	meter->extended |= profile->extended_port;
	rdma_meter_ask(base, clock_now_ns(CLOCK_MONOTONIC));
	return 0;
}

static void rdma_detach(struct meter *base)
{
	struct rdma_meter *meter = (struct rdma_meter *)base;

	LIST_REMOVE(meter, link);
	port_reader_free(meter->reader);
	profile_unref(meter->profile);
	free(meter->totals);
	free(meter);
}

static int rdma_attach(struct backend *backend, struct profile *profile,
                       const struct cgroup_name *cgroup, struct meter **ret)
{
	struct rdma_meter *meter = malloc(sizeof(*meter));

	if (!meter)
		return -ENOMEM;
	*meter = (struct rdma_meter){ .meter.backend = backend,
		                      .since_ns = clock_now_ns(CLOCK_REALTIME) };
	LIST_INSERT_HEAD(&((struct rdma_backend *)backend)->meters, meter, link);

	const int r = rdma_replan(&meter->meter, profile);

	if (r < 0)
		rdma_detach(&meter->meter);
	else
		*ret = &meter->meter;
	return r;
}

/* The device counts whether or not pmud looks, so a gap costs nothing unless it hides a reset. */
static int rdma_resume(struct meter *base, const struct seed *seed)
{
	const uint64_t read_ns = clock_now_ns(CLOCK_MONOTONIC) - seed->gap_ns;
	struct rdma_meter *meter = (struct rdma_meter *)base;

	for (size_t i = 0; i < meter->profile->events.count; i++) {
		const size_t column = totals_find_event(seed->totals, meter->profile, i);
		const struct raw_count *raw =
			column != SIZE_MAX ? &totals_row(seed->totals, 0)[column] : NULL;

		if (!raw || raw->since_ns == 0)
			continue;
		port_total_resume(&meter->totals[i], raw, read_ns);
		meter->extended |= port_total_proves_extended(&meter->totals[i]);
		meter->since_ns = raw->since_ns;
	}
	return 0;
}

static void rdma_refresh(struct backend *backend, struct meter *const *meters, size_t count)
{
	for (size_t i = 0; i < count; i++)
		collect((struct rdma_meter *)meters[i]);
}

static void rdma_totals(const struct meter *base, bool per_cpu, struct totals *ret)
{
	const struct rdma_meter *meter = (const struct rdma_meter *)base;
	uint64_t read_ns = 0;

	for (size_t i = 0; i < meter->profile->events.count; i++) {
		const struct port_total *total = &meter->totals[i];
		struct raw_count *raw = &totals_row(ret, 0)[i];

		port_total_tally(total, meter->extended, meter->due_ns, raw);
		raw->since_ns = total->read_ns != 0 ? meter->since_ns : 0;
		if (!meter->profile->events.events[i].origin)
			raw->fault = (struct fault){ .cause = CAUSE_ABSENT, .unreadable = true };
		else if (meter->gone && total->read_ns != 0)
			raw->fault = (struct fault){ .cause = CAUSE_GONE };
		else if (meter->lacks_thread && total->last.began_ns < meter->due_ns)
			raw->fault.cause = CAUSE_NO_THREAD;
		read_ns = MAX(read_ns, total->read_ns);
	}
	if (read_ns != 0)
		ret->read_ns = read_ns;
}

static void rdma_free(struct backend *backend)
{
	struct rdma_backend *rdma = (struct rdma_backend *)backend;

	loop_remove(rdma->event);
	closep(&rdma->event_fd);
	free(rdma);
}

static const struct backend_ops rdma_ops = {
	.free = rdma_free,
	.attach = rdma_attach,
	.resume = rdma_resume,
	.replan = rdma_replan,
	.detach = rdma_detach,
	.refresh = rdma_refresh,
	.totals = rdma_totals,
};

int rdma_backend_new(const struct backend_host *host, struct backend **ret,
                     struct pmud_error *error)
{
	struct rdma_backend *rdma = malloc(sizeof(*rdma));

	if (!rdma)
		return error_oom(error);
	*rdma = (struct rdma_backend){ .backend.ops = &rdma_ops,
		                       .host = host,
		                       .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	*ret = &rdma->backend;
	if (rdma->event_fd < 0)
		return error_set(error, error_errno(), "cannot make an eventfd: %m");
	rdma->event = loop_add(host->base, rdma->event_fd, EV_READ | EV_PERSIST, 0, on_lap, rdma);
	return rdma->event ? 0 : error_oom(error);
}
