#include "daemon/count/command/backend.h"

#include "daemon/count/event-group.h"
#include "lib/base/array.h"

#define CAUSE_HELD                                                                              \
	"the hardware counters were held by another tool, and a command that has begun cannot " \
	"get them back"
#define CAUSE_ELSEWHERE                                                                         \
	"the command also ran on a type of core that does not count the event, or had to wait " \
	"for a counter"

/* One event, summed over all types of core. */
struct command_sum {
	struct scaler_counts last;
	struct accumulator accumulator;
	bool has_opened;
	/* Some type of core lacks the event, so the time that it did not run must not be scaled. */
	bool lacks_core;
};

struct command_meter {
	struct meter meter;
	const struct backend_host *host;
	struct profile *profile;
	/* A row for each type of core, with an element for each event. */
	size_t n_rows;
	struct group_member *members;
	struct command_sum *sums;
	/* CLOCK_REALTIME: when the events were opened. */
	uint64_t since_ns;
};

static struct group_member *member_at(const struct command_meter *meter, size_t row, size_t event)
{
	return &meter->members[row * meter->profile->events.count + event];
}

static struct event_group group_at(const struct command_meter *meter, size_t row, size_t leader)
{
	return event_group_at(&meter->profile->events, member_at(meter, row, 0), leader);
}

/* Finds one online CPU of each type of core. ret must have room for all CPUs. */
static size_t find_core_types(const struct cpus *cpus, const struct cpu **ret)
{
	size_t count = 0;

	for (const struct cpu *cpu = cpus->slots; cpu < cpus->slots + cpus->count; cpu++) {
		size_t known = 0;

		while (known < count && !text_equal(ret[known]->pmu, cpu->pmu))
			known++;
		if (known == count && cpu->online)
			ret[count++] = cpu;
	}
	return count;
}

/*
 * A group with a hardware event runs only on that event's type of core, so its rows add up. A group
 * without one runs on every type, and a second row would count it twice.
 */
static void open_rows(const struct command_meter *meter, const struct cpu *const *types,
                      size_t leader)
{
	struct group_site site = { .host = meter->host,
		                   .cgroup_fd = -1,
		                   .parent = meter->profile->parent };
	bool in_hardware = false;

	for (size_t row = 0; row < meter->n_rows; row++) {
		const struct event_group group = group_at(meter, row, leader);

		site.cpu = types[row];
		event_group_open(&group, &site, NULL);
		in_hardware |= event_group_may_wait(&group);
	}
	for (size_t row = 0; row < meter->n_rows; row++) {
		const struct event_group group = group_at(meter, row, leader);

		if (in_hardware ? !event_group_may_wait(&group) : row > 0)
			event_group_close(group.members, group.size, meter->host->budget);
		for (size_t i = 0; i < group.size; i++) {
			meter->sums[leader + i].has_opened |= group.members[i].fd >= 0;
			meter->sums[leader + i].lacks_core |=
				in_hardware && group.members[i].fd < 0;
		}
	}
}

static int command_attach(struct meter *base, struct profile *profile,
                          const struct cgroup_identity *cgroup)
{
	struct command_meter *meter = (struct command_meter *)base;
	const struct pmud_event_list *events = &profile->events;
	const struct cpus *cpus = base->backend->host->cpus;
	_cleanup_free_ const struct cpu **types = calloc(cpus->count, sizeof(struct cpu *));
	const size_t n_rows = types ? find_core_types(cpus, types) : 0;

	meter->host = base->backend->host;
	meter->profile = profile_ref(profile);
	meter->members = event_group_new_members(n_rows * events->count);
	meter->sums = calloc(events->count, sizeof(*meter->sums));
	if (!types || !meter->members || !meter->sums)
		return -ENOMEM;

	meter->n_rows = n_rows;
	for (size_t i = 0; i < events->count; i += event_list_group_size(events, i))
		open_rows(meter, types, i);
	meter->since_ns = clock_now_ns(CLOCK_REALTIME);
	return 0;
}

static void command_detach(struct meter *base)
{
	struct command_meter *meter = (struct command_meter *)base;

	event_group_close(meter->members, meter->n_rows * meter->profile->events.count,
	                  meter->host->budget);
	profile_unref(meter->profile);
	free(meter->members);
	free(meter->sums);
}

/* Closes the groups that use hardware counters, permanently. */
static void release_counters(struct command_meter *meter)
{
	const struct counter_fault held = { .cause = CAUSE_HELD, .paused = true };

	for (size_t row = 0; row < meter->n_rows; row++) {
		EVENT_GROUP_FOREACH(group, &meter->profile->events, member_at(meter, row, 0)) {
			if (!event_group_may_wait(&group) ||
			    !event_group_uses_core_pmu(&group, meter->host->sysfs))
				continue;
			event_group_set_faults(&group, held);
			event_group_close(group.members, group.size, meter->host->budget);
		}
	}
}

/* The least time that the command has spent on the types of core that do not have the event. */
static uint64_t time_elsewhere(const struct command_meter *meter, size_t event)
{
	uint64_t sum_ns = 0;

	for (size_t row = 0; row < meter->n_rows; row++) {
		uint64_t longest_ns = 0;

		if (member_at(meter, row, event)->last.enabled_ns > 0)
			continue;
		EVENT_GROUP_FOREACH(group, &meter->profile->events, member_at(meter, row, 0))
			for (size_t i = 0; event_group_may_wait(&group) && i < group.size; i++)
				longest_ns = MAX(longest_ns, group.members[i].last.running_ns);
		sum_ns += longest_ns;
	}
	return sum_ns;
}

/* Every row is enabled whenever the command runs, and each runs on its own type of core. */
static void sum_core_types(const struct command_meter *meter, size_t event, uint64_t now_ns)
{
	struct command_sum *sum = &meter->sums[event];
	struct scaler_counts now = {};

	for (size_t row = 0; row < meter->n_rows; row++) {
		const struct scaler_counts *last = &member_at(meter, row, event)->last;

		now.raw += last->raw;
		now.enabled_ns = MAX(now.enabled_ns, last->enabled_ns);
		now.running_ns += last->running_ns;
	}

	/* An event of one type of core misses nothing while the command is on another. */
	if (sum->lacks_core) {
		now.enabled_ns -= MIN(now.enabled_ns, time_elsewhere(meter, event));
		now.enabled_ns = MAX(now.enabled_ns, sum->last.enabled_ns);
	}

	struct scaler_counts difference = {
		.raw = now.raw - sum->last.raw,
		.enabled_ns = now.enabled_ns - sum->last.enabled_ns,
	};

	difference.running_ns = MIN(now.running_ns - sum->last.running_ns, difference.enabled_ns);
	if (sum->lacks_core) {
		accumulator_add_gap(&sum->accumulator,
		                    difference.enabled_ns - difference.running_ns, CAUSE_ELSEWHERE);
		difference.enabled_ns = difference.running_ns;
	}
	accumulator_add(&sum->accumulator, &difference, now_ns);
	sum->last = now;
}

static void read_meter(struct command_meter *meter)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	for (size_t row = 0; row < meter->n_rows; row++)
		EVENT_GROUP_FOREACH(group, &meter->profile->events, member_at(meter, row, 0))
			event_group_read(&group, 0, now_ns);
	for (size_t i = 0; i < meter->profile->events.count; i++)
		sum_core_types(meter, i, now_ns);
}

static void command_refresh(struct backend *backend, struct meter *const *meters, size_t count)
{
	for (size_t i = 0; i < count; i++)
		read_meter((struct command_meter *)meters[i]);
}

static void command_maintain(struct backend *backend)
{
	struct meter *base = NULL;

	LIST_FOREACH(base, &backend->meters, link) {
		read_meter((struct command_meter *)base);
		if (backend->host->paused)
			release_counters((struct command_meter *)base);
	}
}

static void command_totals(const struct meter *base, bool per_cpu, struct totals *ret)
{
	const struct command_meter *meter = (const struct command_meter *)base;

	for (size_t i = 0; i < meter->profile->events.count; i++) {
		const struct command_sum *sum = &meter->sums[i];
		struct counter_fault fault = {};

		for (size_t row = 0; row < meter->n_rows && !fault.cause; row++)
			fault = member_at(meter, row, i)->fault;
		if (fault.paused && !meter->host->paused)
			fault = (struct counter_fault){ .cause = CAUSE_HELD };
		raw_count_add_accumulator(&totals_row(ret, 0)[i], &sum->accumulator,
		                          sum->has_opened ? meter->since_ns : 0, &fault,
		                          sum->has_opened);
	}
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
