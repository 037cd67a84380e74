#include "lib/count/command-counters.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/perf/core-pmus.h"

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

static struct group_member *member_at(const struct command_counters *counters, size_t row,
                                      size_t event)
{
	return &counters->members[row * counters->profile->events.count + event];
}

static struct event_group group_at(const struct command_counters *counters, size_t row,
                                   size_t leader)
{
	return event_group_at(&counters->profile->events, member_at(counters, row, 0), leader);
}

/*
 * A group with a hardware event runs only on that event's type of core, so its rows add up. A group
 * without one runs on every type, and a second row would count it twice.
 */
static void open_rows(const struct command_counters *counters, const struct core_pmus *types,
                      struct group_site site, size_t leader)
{
	bool in_hardware = false;

	for (size_t row = 0; row < counters->n_rows; row++) {
		const struct event_group group = group_at(counters, row, leader);

		site.core_pmu = types->count > 0 ? types->items[row].sysfs.name : "";
		event_group_open(&group, &site, NULL);
		in_hardware |= event_group_may_wait(&group);
	}
	for (size_t row = 0; row < counters->n_rows; row++) {
		const struct event_group group = group_at(counters, row, leader);

		if (in_hardware ? !event_group_may_wait(&group) : row > 0)
			event_group_close(group.members, group.size, counters->budget);
		for (size_t i = 0; i < group.size; i++) {
			counters->sums[leader + i].has_opened |= group.members[i].fd >= 0;
			counters->sums[leader + i].lacks_core |=
				in_hardware && group.members[i].fd < 0;
		}
	}
}

int command_counters_init(struct command_counters *counters, struct profile *profile,
                          const char *sysfs, struct fd_budget *budget, bool paused)
{
	_cleanup_(core_pmus_deinit) struct core_pmus types = {};
	const struct pmud_event_list *events = &profile->events;
	const struct group_site site = { .sysfs = sysfs,
		                         .budget = budget,
		                         .paused = paused,
		                         .cgroup_fd = -1,
		                         .cpu = COUNTER_ANY_CPU,
		                         .parent = profile->parent };
	const int r = core_pmus_init(&types, sysfs, NULL);

	*counters = (struct command_counters){ .profile = profile_ref(profile),
		                               .sysfs = sysfs,
		                               .budget = budget };
	if (r < 0)
		return r;

	const size_t n_rows = MAX(types.count, 1);

	counters->members = event_group_new_members(n_rows * events->count);
	counters->sums = calloc(events->count + 1, sizeof(*counters->sums));
	if (!counters->members || !counters->sums)
		return -ENOMEM;

	counters->n_rows = n_rows;
	for (size_t i = 0; i < events->count; i += event_list_group_size(events, i))
		open_rows(counters, &types, site, i);
	counters->since_ns = clock_now_ns(CLOCK_REALTIME);
	return 0;
}

void command_counters_deinit(struct command_counters *counters)
{
	if (!counters->profile)
		return;
	event_group_close(counters->members, counters->n_rows * counters->profile->events.count,
	                  counters->budget);
	profile_unref(counters->profile);
	free(counters->members);
	free(counters->sums);
	*counters = (struct command_counters){};
}

void command_counters_release(struct command_counters *counters)
{
	const struct counter_fault held = { .cause = CAUSE_HELD, .paused = true };

	for (size_t row = 0; row < counters->n_rows; row++) {
		EVENT_GROUP_FOREACH(group, &counters->profile->events,
		                    member_at(counters, row, 0)) {
			if (!event_group_may_wait(&group) ||
			    !event_group_uses_core_pmu(&group, counters->sysfs))
				continue;
			event_group_set_faults(&group, held);
			event_group_close(group.members, group.size, counters->budget);
		}
	}
}

/* The least time that the command has spent on the types of core that do not have the event. */
static uint64_t time_elsewhere(const struct command_counters *counters, size_t event)
{
	uint64_t sum_ns = 0;

	for (size_t row = 0; row < counters->n_rows; row++) {
		uint64_t longest_ns = 0;

		if (member_at(counters, row, event)->last.enabled_ns > 0)
			continue;
		EVENT_GROUP_FOREACH(group, &counters->profile->events, member_at(counters, row, 0))
			for (size_t i = 0; event_group_may_wait(&group) && i < group.size; i++)
				longest_ns = MAX(longest_ns, group.members[i].last.running_ns);
		sum_ns += longest_ns;
	}
	return sum_ns;
}

/* Every row is enabled whenever the command runs, and each runs on its own type of core. */
static void sum_core_types(const struct command_counters *counters, size_t event, uint64_t now_ns)
{
	struct command_sum *sum = &counters->sums[event];
	struct scaler_counts now = {};

	for (size_t row = 0; row < counters->n_rows; row++) {
		const struct scaler_counts *last = &member_at(counters, row, event)->last;

		now.raw += last->raw;
		now.enabled_ns = MAX(now.enabled_ns, last->enabled_ns);
		now.running_ns += last->running_ns;
	}

	/* An event of one type of core misses nothing while the command is on another. */
	if (sum->lacks_core) {
		now.enabled_ns -= MIN(now.enabled_ns, time_elsewhere(counters, event));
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

void command_counters_read(struct command_counters *counters)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	for (size_t row = 0; row < counters->n_rows; row++)
		EVENT_GROUP_FOREACH(group, &counters->profile->events, member_at(counters, row, 0))
			event_group_read(&group, COUNTER_ANY_CPU, now_ns);
	for (size_t i = 0; i < counters->profile->events.count; i++)
		sum_core_types(counters, i, now_ns);
}

struct raw_count command_counters_total(const struct command_counters *counters, size_t event,
                                        bool paused)
{
	const struct command_sum *sum = &counters->sums[event];
	struct counter_fault fault = {};
	struct raw_count total = {};

	for (size_t row = 0; row < counters->n_rows && !fault.cause; row++)
		fault = member_at(counters, row, event)->fault;
	if (fault.paused && !paused)
		fault = (struct counter_fault){ .cause = CAUSE_HELD };
	raw_count_add_accumulator(&total, &sum->accumulator,
	                          sum->has_opened ? counters->since_ns : 0, &fault,
	                          sum->has_opened);
	return total;
}
