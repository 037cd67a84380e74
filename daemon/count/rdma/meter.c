#include "daemon/count/rdma/meter.h"

#include "lib/base/array.h"
#include "lib/event/syntax.h"

#define CAUSE_ABSENT "this port has no such counter"
#define CAUSE_GONE "the port was removed, and what it counted after its last read is missing"
#define CAUSE_NO_THREAD "pmud cannot start a thread to read the port; raise TasksMax="

void rdma_meter_collect(struct rdma_meter *meter)
{
	struct port_sample samples[SYNTAX_EVENTS_MAX];

	port_reader_samples(meter->reader, samples);
	for (size_t i = 0; i < meter->profile->events.count; i++) {
		port_total_add(&meter->totals[i], &samples[i]);
		meter->extended |= port_total_proves_extended(&meter->totals[i]);
	}
}

void rdma_meter_start_read(struct rdma_meter *meter, uint64_t since_ns)
{
	meter->lacks_thread = port_reader_ask(meter->reader, since_ns) < 0;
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
int rdma_meter_set_profile(struct meter *base, struct profile *profile)
{
	struct rdma_meter *meter = rdma_meter_of(base);
	const struct pmud_event_list *events = &profile->events;
	const struct pmud_event_list *old = meter->profile ? &meter->profile->events : NULL;
	_cleanup_free_ struct port_total *totals = calloc(events->count, sizeof(*totals));
	struct port_reader *reader = old && has_same_files(old, events) ? meter->reader : NULL;

	if (!totals || (!reader && port_reader_new(events, meter->event_fd, &reader) < 0))
		return -ENOMEM;
	if (old)
		rdma_meter_collect(meter);

	for (size_t i = 0; i < events->count; i++) {
		const struct pmud_event *event = &events->events[i];
		const size_t column = old ? event_list_find_counter(old, event) : SIZE_MAX;

		if (column != SIZE_MAX)
			totals[i] = meter->totals[column];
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
	rdma_meter_start_read(meter, clock_now_ns(CLOCK_MONOTONIC));
	return 0;
}

void rdma_meter_deinit(struct meter *base)
{
	struct rdma_meter *meter = rdma_meter_of(base);

	port_reader_free(meter->reader);
	profile_unref(meter->profile);
	free(meter->totals);
}

/* The device counts while pmud is not running, so a gap loses nothing unless it hides a reset. */
int rdma_meter_resume(struct meter *base, const struct resume_point *from)
{
	const uint64_t read_ns = clock_now_ns(CLOCK_MONOTONIC) - from->gap_ns;
	struct rdma_meter *meter = rdma_meter_of(base);

	for (size_t i = 0; i < meter->profile->events.count; i++) {
		const size_t column = totals_find_event(from->totals, meter->profile, i);
		const struct raw_count *raw =
			column != SIZE_MAX ? &totals_row(from->totals, 0)[column] : NULL;

		if (!raw || raw->since_ns == 0)
			continue;
		port_total_resume(&meter->totals[i], raw, read_ns);
		meter->extended |= port_total_proves_extended(&meter->totals[i]);
		meter->since_ns = raw->since_ns;
	}
	return 0;
}

void rdma_meter_totals(const struct meter *base, bool per_cpu, struct totals *ret)
{
	const struct rdma_meter *meter = rdma_meter_of(base);
	uint64_t read_ns = 0;

	for (size_t i = 0; i < meter->profile->events.count; i++) {
		const struct port_total *total = &meter->totals[i];
		struct raw_count *raw = &totals_row(ret, 0)[i];

		port_total_to_raw_count(total, meter->extended, meter->due_ns, raw);
		raw->since_ns = total->read_ns != 0 ? meter->since_ns : 0;
		if (!meter->profile->events.events[i].origin)
			raw->fault =
				(struct counter_fault){ .cause = CAUSE_ABSENT, .unreadable = true };
		else if (meter->gone && total->read_ns != 0)
			raw->fault = (struct counter_fault){ .cause = CAUSE_GONE };
		else if (meter->lacks_thread && total->last.began_ns < meter->due_ns)
			raw->fault.cause = CAUSE_NO_THREAD;
		read_ns = MAX(read_ns, total->read_ns);
	}
	if (read_ns != 0)
		ret->read_ns = read_ns;
}
