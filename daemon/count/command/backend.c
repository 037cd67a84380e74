#include "daemon/count/command/backend.h"

#include "daemon/count/event-group.h"
#include "lib/base/array.h"

#define CAUSE_LENT                                                                              \
	"the hardware counters were lent to another tool, and a command that has begun cannot " \
	"get them back"
#define CAUSE_ELSEWHERE                                                                         \
	"the command also ran on a type of core that does not count the event, or had to wait " \
	"for "                                                                                  \
	"a counter"

/* One event, summed over all types of core. */
struct command_sum {
	struct scaler_counts last;
	struct history history;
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
	struct cell *cells;
	struct command_sum *sums;
	/* CLOCK_REALTIME: when the events were opened. */
	uint64_t since_ns;
};

static struct cell *cell_at(const struct command_meter *meter, size_t row, size_t event)
{
	return &meter->cells[row * meter->profile->events.count + event];
}

static struct group group_at(const struct command_meter *meter, size_t row, size_t leader)
{
	const struct pmud_event_list *events = &meter->profile->events;

	return (struct group){ &events->events[leader], cell_at(meter, row, leader),
		               event_list_group_size(events, leader) };
}

/* One CPU of each type. ret has room for all. */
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
 * A group with a hardware event runs only on that event's type of core, so its rows add up. One
 * without runs everywhere, and a second row would count it double.
 */
static void open_rows(const struct command_meter *meter, const struct cpu *const *types,
                      size_t leader)
{
	struct group_site site = { .host = meter->host,
		                   .cgroup_fd = -1,
		                   .parent = meter->profile->parent };
	bool in_hardware = false;

	for (size_t row = 0; row < meter->n_rows; row++) {
		const struct group group = group_at(meter, row, leader);

		site.cpu = types[row];
		group_open(&group, &site, NULL);
		in_hardware |= group_may_wait(&group);
	}
	for (size_t row = 0; row < meter->n_rows; row++) {
		const struct group group = group_at(meter, row, leader);

		if (in_hardware ? !group_may_wait(&group) : row > 0)
			group_close(&group, meter->host->budget);
		for (size_t i = 0; i < group.size; i++) {
			meter->sums[leader + i].has_opened |= group.cells[i].fd >= 0;
			meter->sums[leader + i].lacks_core |= in_hardware && group.cells[i].fd < 0;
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
	meter->cells = calloc(n_rows * events->count + 1, sizeof(*meter->cells));
	meter->sums = calloc(events->count, sizeof(*meter->sums));
	if (!types || !meter->cells || !meter->sums)
		return -ENOMEM;

	meter->n_rows = n_rows;
	for (size_t i = 0; i < n_rows * events->count; i++)
		meter->cells[i] = CELL_EMPTY;
	for (size_t i = 0; i < events->count; i += event_list_group_size(events, i))
		open_rows(meter, types, i);
	meter->since_ns = clock_now_ns(CLOCK_REALTIME);
	return 0;
}

static void command_detach(struct meter *base)
{
	struct command_meter *meter = (struct command_meter *)base;

	for (size_t row = 0; row < meter->n_rows; row++)
		group_close(&(struct group){ meter->profile->events.events, cell_at(meter, row, 0),
		                             meter->profile->events.count },
		            meter->host->budget);
	profile_unref(meter->profile);
	free(meter->cells);
	free(meter->sums);
}

/* Closes the groups that use hardware counters, for good. */
static void release_counters(struct command_meter *meter)
{
	struct group group = {};

	for (size_t row = 0; row < meter->n_rows; row++) {
		for (size_t i = 0; i < meter->profile->events.count; i += group.size) {
			group = group_at(meter, row, i);
			if (!group_may_wait(&group) ||
			    !group_uses_core_pmu(&group, meter->host->sysfs))
				continue;
			for (struct cell *cell = group.cells; cell < group.cells + group.size;
			     cell++)
				if (cell->fd >= 0)
					cell->fault = (struct fault){ .cause = CAUSE_LENT,
						                      .paused = true };
			group_close(&group, meter->host->budget);
		}
	}
}

/* The least time that the command has spent on the types of core that do not have the event. */
static uint64_t time_elsewhere(const struct command_meter *meter, size_t event)
{
	uint64_t sum_ns = 0;

	for (size_t row = 0; row < meter->n_rows; row++) {
		struct group group = {};
		uint64_t longest_ns = 0;

		if (cell_at(meter, row, event)->last.enabled_ns > 0)
			continue;
		for (size_t i = 0; i < meter->profile->events.count; i += group.size) {
			group = group_at(meter, row, i);
			for (size_t j = 0; group_may_wait(&group) && j < group.size; j++)
				longest_ns = MAX(longest_ns, group.cells[j].last.running_ns);
		}
		sum_ns += longest_ns;
	}
	return sum_ns;
}

/* Every row is enabled whenever the command runs, and each runs on its own type of core. */
static void add_up(const struct command_meter *meter, size_t event, uint64_t now_ns)
{
	struct command_sum *sum = &meter->sums[event];
	struct scaler_counts now = {};

	for (size_t row = 0; row < meter->n_rows; row++) {
		const struct scaler_counts *last = &cell_at(meter, row, event)->last;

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
		history_add_gap(&sum->history, difference.enabled_ns - difference.running_ns,
		                CAUSE_ELSEWHERE);
		difference.enabled_ns = difference.running_ns;
	}
	history_add(&sum->history, &difference, now_ns);
	sum->last = now;
}

static void read_meter(struct command_meter *meter)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	const size_t n_events = meter->profile->events.count;
	struct group group = {};

	for (size_t row = 0; row < meter->n_rows; row++) {
		for (size_t i = 0; i < n_events; i += group.size) {
			group = group_at(meter, row, i);
			group_read(&group, 0, now_ns);
		}
	}
	for (size_t i = 0; i < n_events; i++)
		add_up(meter, i, now_ns);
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
		struct fault fault = {};

		for (size_t row = 0; row < meter->n_rows && !fault.cause; row++)
			fault = cell_at(meter, row, i)->fault;
		if (fault.paused && !meter->host->paused)
			fault = (struct fault){ .cause = CAUSE_LENT };
		raw_count_add_accumulator(&totals_row(ret, 0)[i], &sum->history,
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
