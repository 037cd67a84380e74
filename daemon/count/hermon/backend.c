#include "daemon/count/hermon/backend.h"

#include "daemon/base/log.h"
#include "daemon/count/hermon/mmio.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"

#define POLL_NS (HERMON_SAFE_GAP_NS / 10)
#define RETRY_NS NS_PER_S

#define CAUSE_STOPPED "the driver was not running for a while, and nothing counted meanwhile"
#define CAUSE_NEVER_MOVED                                                                          \
	"no counter has ever moved, not even the clock's, so this may be no monitor block; check " \
	"Offset="

struct hermon_meter {
	struct meter meter;
	struct profile *profile;
	struct hermon_mmio mmio;
	struct hermon_monitor monitor;
	struct event *timer;
	/* What the driver's earlier runs have counted. */
	struct raw_count earlier[HERMON_COUNTERS];
	/* CLOCK_MONOTONIC: when the driver last started, or stopped. */
	uint64_t changed_ns;
	/* Why the driver is not running. */
	struct pmud_error problem;
};

static struct raw_count raw_count_of(const struct hermon_meter *meter, size_t index)
{
	const struct hermon_counter *counter = &meter->monitor.counters[index];
	struct raw_count raw = meter->earlier[index];

	if (!meter->monitor.registers) {
		raw.fault = (struct counter_fault){ .cause = meter->problem.message };
		return raw;
	}
	raw.value += counter->total;
	raw.counts.raw = raw.value;
	raw.counts.enabled_ns += meter->monitor.polled_ns - meter->changed_ns;
	raw.counts.running_ns = raw.counts.enabled_ns;
	raw.missed_ns += counter->missed_ns;
	if (counter->missed_cause)
		raw.missed_cause = counter->missed_cause;
	raw.fault = (struct counter_fault){ .cause = meter->monitor.fault };
	return raw;
}

static void stop_driver(struct hermon_meter *meter, bool is_present)
{
	if (meter->monitor.registers) {
		for (size_t i = 0; i < meter->profile->events.count; i++)
			meter->earlier[i] = raw_count_of(meter, i);
		meter->changed_ns = meter->monitor.polled_ns;
	}
	if (is_present)
		hermon_monitor_stop(&meter->monitor);
	meter->monitor.registers = NULL;
	hermon_mmio_deinit(&meter->mmio);
}

static void poll_block(struct hermon_meter *meter)
{
	if (!meter->monitor.registers)
		return;
	if (hermon_mmio_is_present(&meter->mmio, meter->profile)) {
		hermon_monitor_poll(&meter->monitor, clock_now_ns(CLOCK_MONOTONIC));
		return;
	}

	/* Another card may appear at that path, so only a reload starts the driver again. */
	stop_driver(meter, false);
	event_del(meter->timer);
	error_format(&meter->problem, "%.200s has gone, or shrunk; reload when it is back",
	             meter->profile->window_path);
}

/*
 * A file that cannot be mapped is tried again. If the registers do not read back as expected, there
 * is no retry.
 */
static void start_driver(struct hermon_meter *meter)
{
	const struct pmud_event_list *events = &meter->profile->events;
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const uint64_t since_ns = clock_now_ns(CLOCK_REALTIME);
	uint32_t numbers[HERMON_COUNTERS - 1] = {};

	for (size_t i = 1; i < events->count; i++)
		numbers[i - 1] = (uint32_t)events->events[i].attr.config;

	if (hermon_mmio_init(&meter->mmio, meter->profile, &meter->problem) < 0) {
		hermon_mmio_deinit(&meter->mmio);
		loop_schedule(meter->timer, RETRY_NS);
		return;
	}
	if (hermon_monitor_start(&meter->monitor, &meter->mmio.registers, numbers,
	                         events->count - 1, now_ns, &meter->problem) < 0) {
		hermon_mmio_deinit(&meter->mmio);
		event_del(meter->timer);
		return;
	}

	for (struct raw_count *raw = meter->earlier; raw < meter->earlier + events->count; raw++) {
		if (raw->since_ns == 0) {
			raw->since_ns = since_ns;
		} else {
			raw->missed_ns += now_ns - meter->changed_ns;
			raw->missed_cause = CAUSE_STOPPED;
		}
	}
	meter->changed_ns = now_ns;
	loop_schedule(meter->timer, POLL_NS);
}

static void start_and_log(struct hermon_meter *meter)
{
	const struct log_fields fields = { .message_id = LOG_ID_COUNTER_FAULT,
		                           .profile = meter->profile->name };

	start_driver(meter);
	if (!meter->monitor.registers)
		log_with(LOG_WARNING, &fields, "profile %s: %s", fields.profile,
		         meter->problem.message);
}

static void on_timer(evutil_socket_t fd, short what, void *userdata)
{
	struct hermon_meter *meter = userdata;

	if (meter->monitor.registers)
		poll_block(meter);
	else
		start_driver(meter);
}

static void hermon_detach(struct meter *base)
{
	struct hermon_meter *meter = (struct hermon_meter *)base;

	poll_block(meter);
	stop_driver(meter, true);
	loop_remove(meter->timer);
	profile_unref(meter->profile);
}

static int hermon_attach(struct meter *base, struct profile *profile,
                         const struct cgroup_identity *cgroup)
{
	struct hermon_meter *meter = (struct hermon_meter *)base;

	meter->profile = profile_ref(profile);
	meter->mmio.fd = -1;
	meter->timer = event_new(base->backend->host->base, -1, EV_PERSIST, on_timer, meter);
	if (!meter->timer)
		return -ENOMEM;
	start_and_log(meter);
	return 0;
}

static int hermon_resume(struct meter *base, const struct resume_point *from)
{
	struct hermon_meter *meter = (struct hermon_meter *)base;

	for (size_t i = 0; i < meter->profile->events.count; i++) {
		const size_t column = totals_find_event(from->totals, meter->profile, i);

		if (column == SIZE_MAX || totals_row(from->totals, 0)[column].since_ns == 0)
			continue;
		meter->earlier[i] = totals_row(from->totals, 0)[column];
		meter->earlier[i].missed_ns += from->gap_ns;
		meter->earlier[i].missed_cause = CAUSE_DOWNTIME;
	}
	if (!meter->monitor.registers)
		meter->changed_ns = clock_now_ns(CLOCK_MONOTONIC);
	return 0;
}

static bool keeps_counter(const struct profile *old, const struct profile *fresh, size_t index)
{
	return index < old->events.count && index < fresh->events.count &&
	       event_same_counter(&old->events.events[index], &fresh->events.events[index]);
}

/* The file and the offset are in the device's name, so only the events can differ. */
static int hermon_set_profile(struct meter *base, struct profile *profile)
{
	struct hermon_meter *meter = (struct hermon_meter *)base;
	_cleanup_(profile_unrefp) struct profile *old = meter->profile;

	poll_block(meter);

	bool keeps_running = meter->monitor.registers && !meter->monitor.fault;

	for (size_t i = 0; i < MAX(old->events.count, profile->events.count); i++)
		keeps_running &= keeps_counter(old, profile, i);
	if (!keeps_running)
		stop_driver(meter, true);
	meter->profile = profile_ref(profile);
	if (keeps_running)
		return 0;

	for (size_t i = 0; i < HERMON_COUNTERS; i++)
		if (!keeps_counter(old, profile, i))
			meter->earlier[i] = (struct raw_count){};
	start_and_log(meter);
	return 0;
}

static void hermon_refresh(struct backend *backend, struct meter *const *meters, size_t count)
{
	for (size_t i = 0; i < count; i++)
		poll_block((struct hermon_meter *)meters[i]);
}

static void hermon_totals(const struct meter *base, bool per_cpu, struct totals *ret)
{
	const struct hermon_meter *meter = (const struct hermon_meter *)base;
	struct raw_count *raw_counts = totals_row(ret, 0);
	bool all_zero = true;

	for (size_t i = 0; i < meter->profile->events.count; i++) {
		raw_counts[i] = raw_count_of(meter, i);
		all_zero &= raw_counts[i].value == 0;
	}
	for (size_t i = 0; all_zero && i < meter->profile->events.count; i++) {
		raw_counts[i].fault.implausible = true;
		if (!raw_counts[i].fault.cause)
			raw_counts[i].fault.cause = CAUSE_NEVER_MOVED;
	}
}

const struct backend_ops hermon_backend_ops = {
	.backend_size = sizeof(struct backend),
	.meter_size = sizeof(struct hermon_meter),
	.attach = hermon_attach,
	.detach = hermon_detach,
	.resume = hermon_resume,
	.set_profile = hermon_set_profile,
	.refresh = hermon_refresh,
	.totals = hermon_totals,
};
