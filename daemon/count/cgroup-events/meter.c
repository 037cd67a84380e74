#include "daemon/count/cgroup-events/meter.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/event/syntax.h"
#include "lib/event/sysfs-pmu.h"

#define CAUSE_HOTPLUG                                                                          \
	"a CPU came online, and the cgroup may have run on it before its counters were open; " \
	"missedNs is an upper bound"
#define CAUSE_REOPENED                                                                        \
	"the counter was closed for a while on some CPU, and the cgroup may have run there; " \
	"missedNs is an upper bound"
#define CAUSE_UNPLUGGED \
	"a CPU went offline, and its last counts could not be read; missedNs is an upper bound"

/* One rebuild under way. */
struct rebuild {
	struct kernel_meter *meter;
	struct kernel_grid *old;
	struct kernel_grid *new;
	bool retry_all;
	struct group_site site;
	/* For each new event, its column in the old grid, or SIZE_MAX. */
	size_t old_column[SYNTAX_EVENTS_MAX];
	/* CLOCK_REALTIME. Every counter that begins in this rebuild begins then. */
	uint64_t began_ns;
};

/* A whole row as one group, for operations in which leaders do not matter. */
static struct event_group grid_whole_row(const struct kernel_grid *grid, size_t row)
{
	return (struct event_group){ grid->profile->events.events, grid_row(grid, row),
		                     grid->profile->events.count, 0 };
}

static void grid_deinit(struct kernel_grid *grid)
{
	profile_unref(grid->profile);
	free(grid->rows);
	free(grid->members);
	free(grid->since_ns);
	free(grid->rest);
	*grid = (struct kernel_grid){};
}

static int grid_init(struct kernel_grid *grid, struct profile *profile, size_t n_rows)
{
	const size_t n_events = profile->events.count;

	*grid = (struct kernel_grid){
		.profile = profile_ref(profile),
		.n_rows = n_rows,
		.rows = calloc(n_rows, sizeof(*grid->rows)),
		.members = event_group_new_members(n_rows * n_events),
		.since_ns = calloc(n_events, sizeof(*grid->since_ns)),
		.rest = calloc(n_events, sizeof(*grid->rest)),
	};
	return grid->rows && grid->members && grid->since_ns && grid->rest ? 0 : -ENOMEM;
}

static void read_row(const struct kernel_meter *meter, const struct kernel_grid *grid, size_t row,
                     uint64_t now_ns)
{
	EVENT_GROUP_FOREACH(group, &grid->profile->events, grid_row(grid, row))
		event_group_read(&group, meter->host->cpus->slots[row].id, now_ns);
}

/*
 * The cgroup's CPU time, or UINT64_MAX if it is unknown. It is also UINT64_MAX for "/", whose
 * events count idle time too, so that its CPU time is no upper bound.
 */
static uint64_t usage_ns(const struct rebuild *rebuild)
{
	uint64_t usage = UINT64_MAX;

	if (rebuild->site.cgroup_fd >= 0 && !text_equal(rebuild->meter->cgroup.path, "/"))
		cgroupfs_usage_ns(rebuild->site.cgroup_fd, &usage);
	return usage;
}

/* Finds the old grid's group with the same members, if it can be kept open. */
static bool find_reusable_group(const struct rebuild *rebuild, size_t row,
                                const struct event_group *group, struct event_group *ret)
{
	const size_t old_leader = rebuild->old_column[group->leader];

	if (row >= rebuild->old->n_rows ||
	    rebuild->old->rows[row].epoch != rebuild->new->rows[row].epoch)
		return false;
	if (old_leader == SIZE_MAX ||
	    rebuild->old->profile->events.events[old_leader].leader != old_leader)
		return false;

	*ret = event_group_at(&rebuild->old->profile->events, grid_row(rebuild->old, row),
	                      old_leader);
	if (!event_group_same_events(ret, group))
		return false;
	for (size_t i = 0; i < group->size; i++)
		if (rebuild->old_column[group->leader + i] != old_leader + i)
			return false;
	if (rebuild->old->paused != rebuild->new->paused &&
	    event_group_uses_core_pmu(group, rebuild->meter->host->sysfs))
		return false;
	/* When a CPU goes offline, the kernel reads its devices through another. */
	if (rebuild->site.device_cpus && rebuild->new->rows[row].online &&
	    ret->members[0].elsewhere == bitmap_has(rebuild->site.device_cpus,
	                                            rebuild->meter->host->cpus->slots[row].id))
		return false;
	if (rebuild->retry_all && event_group_descriptors(ret) == 0)
		return false;
	return !event_group_wants_retry(ret, rebuild->meter->host->budget);
}

static void move_group(const struct event_group *to, const struct event_group *from)
{
	for (size_t i = 0; i < to->size; i++) {
		to->members[i] = from->members[i];
		from->members[i].fd = -1;
		/* That text belongs to the profile, and the old profile is about to be released. */
		if (to->events[i].failure != 0)
			to->members[i].fault.cause = to->events[i].failure_reason;
	}
}

/*
 * How much of a gap to record as missed on one CPU: at most the CPU time that the cgroup has used
 * since its usage had the value before, divided by shares.
 */
static uint64_t bound_by_usage(const struct rebuild *rebuild, uint64_t gap_ns, uint64_t before,
                               uint64_t shares)
{
	const uint64_t after = usage_ns(rebuild);

	return before == UINT64_MAX || after == UINT64_MAX
	               ? gap_ns
	               : MIN(gap_ns, howmany(after - before, shares));
}

/* Records as missed the time from the member's covered_ns until now. */
static void add_gap(const struct rebuild *rebuild, size_t row, struct group_member *member,
                    const struct group_member *old, bool hotplug)
{
	const uint64_t gap_ns = clock_now_ns(CLOCK_MONOTONIC) - member->covered_ns;

	/*
	 * A hold stops every CPU, and it is not known where the cgroup ran, so each takes a share.
	 */
	if (old && old->fault.paused)
		accumulator_add_gap(&member->accumulator,
		                    bound_by_usage(rebuild, gap_ns, rebuild->meter->paused_usage_ns,
		                                   cpus_online(rebuild->meter->host->cpus)),
		                    CAUSE_HOLD);
	else
		accumulator_add_gap(
			&member->accumulator,
			bound_by_usage(rebuild, gap_ns, rebuild->new->rows[row].usage_ns, 1),
			hotplug ? CAUSE_HOTPLUG : CAUSE_REOPENED);
}

/* Gives a newly opened member the totals of the one that it replaces, and records any gap. */
static void continue_member(const struct rebuild *rebuild, size_t row, size_t event,
                            uint64_t now_ns)
{
	const size_t column = rebuild->old_column[event];
	const bool had_row = row < rebuild->old->n_rows;
	const struct group_member *old =
		column != SIZE_MAX && had_row ? &grid_row(rebuild->old, row)[column] : NULL;
	const bool hotplug =
		!had_row || rebuild->old->rows[row].epoch != rebuild->new->rows[row].epoch;
	const bool had_begun = column != SIZE_MAX && rebuild->old->since_ns[column] != 0;
	struct group_member *member = &grid_row(rebuild->new, row)[event];

	if (old) {
		member->accumulator = old->accumulator;
		member->has_counted = old->has_counted;
		member->covered_ns = old->covered_ns;
	}
	/*
	 * An event whose CPU has been offline reads without error, so a successful last read does
	 * not show that it was counting.
	 */
	if (!had_begun)
		member->covered_ns = now_ns;
	else if (hotplug && !(old && old->fault.cause))
		member->covered_ns = rebuild->meter->host->cpus->slots[row].epoch_start_ns;

	/* Its last read failed, and with its CPU gone there will be no other. */
	if (had_begun && old && old->fd >= 0 && old->fault.cause && !rebuild->new->rows[row].online)
		accumulator_add_gap(&member->accumulator,
		                    bound_by_usage(rebuild, now_ns - MIN(old->covered_ns, now_ns),
		                                   rebuild->old->rows[row].usage_ns, 1),
		                    CAUSE_UNPLUGGED);
	if (member->fd < 0)
		return;

	if (had_begun && !(old && old->elsewhere) &&
	    (hotplug || !old || old->fd < 0 || old->fault.cause))
		add_gap(rebuild, row, member, old, hotplug);
	if (rebuild->new->since_ns[event] == 0)
		rebuild->new->since_ns[event] = rebuild->began_ns;
	member->has_counted = true;
	member->covered_ns = now_ns;
}

static void rebuild_row(struct rebuild *rebuild, size_t row)
{
	const struct pmud_event_list *events = &rebuild->new->profile->events;
	struct group_member *members = grid_row(rebuild->new, row);
	bool moved[SYNTAX_EVENTS_MAX] = {};
	struct event_group old_row = {};
	struct event_group old = {};

	EVENT_GROUP_FOREACH(group, events, members) {
		if (find_reusable_group(rebuild, row, &group, &old)) {
			move_group(&group, &old);
			memset(&moved[group.leader], true, group.size);
		}
	}
	if (row < rebuild->old->n_rows)
		old_row = grid_whole_row(rebuild->old, row);

	rebuild->site.cpu = rebuild->meter->host->cpus->slots[row].id;
	rebuild->site.core_pmu = rebuild->meter->host->cpus->slots[row].pmu;
	rebuild->site.closing_fds = event_group_descriptors(&old_row);
	EVENT_GROUP_FOREACH(group, events, members)
		if (rebuild->new->rows[row].online && !moved[group.leader])
			event_group_open(&group, &rebuild->site,
			                 row > 0 ? group.members - events->count : NULL);

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (old_row.members)
		read_row(rebuild->meter, rebuild->old, row, now_ns);
	EVENT_GROUP_FOREACH(group, events, members)
		if (!moved[group.leader])
			event_group_enable(&group, &rebuild->site);
	for (size_t event = 0; event < events->count; event++)
		if (!moved[event])
			continue_member(rebuild, row, event, now_ns);
	event_group_close(old_row.members, old_row.size, rebuild->meter->host->budget);
}

/*
 * A row's usage_ns is renewed only if the row has certainly missed nothing. An older value is safe,
 * since it only raises the upper bound on missed time.
 */
static void init_rows(const struct rebuild *rebuild, uint64_t usage)
{
	const struct kernel_grid *old = rebuild->old;

	for (size_t row = 0; row < rebuild->new->n_rows; row++) {
		const struct cpu *cpu = &rebuild->meter->host->cpus->slots[row];
		uint64_t start_usage = usage;

		if (old->n_rows > 0 && cpu->online)
			start_usage = row < old->n_rows ? old->rows[row].usage_ns
			                                : rebuild->meter->first_usage_ns;
		rebuild->new->rows[row] =
			(struct kernel_row){ cpu->epoch, cpu->online, start_usage };
	}
}

static void update_summary(struct kernel_meter *meter)
{
	const struct kernel_grid *grid = &meter->grid;
	struct fd_budget *budget = meter->host->budget;

	budget->denied -= meter->n_denied;
	meter->n_open = meter->n_denied = 0;
	meter->may_multiplex = false;
	for (size_t row = 0; row < grid->n_rows; row++) {
		const struct event_group all = grid_whole_row(grid, row);

		meter->n_open += event_group_descriptors(&all);
		meter->may_multiplex |= event_group_may_wait(&all);
		for (size_t i = 0; i < all.size; i++)
			meter->n_denied += all.members[i].fault.code == -EMFILE;
	}
	budget->denied += meter->n_denied;
}

int kernel_meter_rebuild(struct kernel_meter *meter, struct profile *profile, bool retry_all)
{
	const struct backend_host *host = meter->host;
	_cleanup_close_ int cgroup_fd =
		profile->device
			? -1
			: cgroupfs_open(host->hierarchy, meter->cgroup.path, meter->cgroup.id);
	struct bitmap device_cpus = {};
	_cleanup_(grid_deinit) struct kernel_grid grid = {};
	struct kernel_grid *old = &meter->grid;
	struct rebuild rebuild = {
		.meter = meter,
		.old = old,
		.new = &grid,
		.retry_all = retry_all,
		.site = { .sysfs = host->sysfs,
		          .budget = host->budget,
		          .paused = host->paused,
		          .cgroup_fd = cgroup_fd,
		          .cgroup_error = profile->device ? 0 : MIN(cgroup_fd, 0),
		          .device_cpus = profile->device ? &device_cpus : NULL },
		.began_ns = clock_now_ns(CLOCK_REALTIME),
	};
	int r = profile->device ? sysfs_pmu_cpus(host->sysfs, profile->device, &device_cpus) : 0;

	if (!error_is_shortage(r))
		r = grid_init(&grid, profile, host->cpus->count);
	if (r < 0)
		return r;

	for (size_t i = 0; i < profile->events.count; i++) {
		const size_t column = old->profile
		                              ? event_list_find_counter(&old->profile->events,
		                                                        &profile->events.events[i])
		                              : SIZE_MAX;

		rebuild.old_column[i] = column;
		grid.since_ns[i] = column != SIZE_MAX ? old->since_ns[column] : 0;
		if (column != SIZE_MAX)
			grid.rest[i] = old->rest[column];
	}

	const uint64_t usage = usage_ns(&rebuild);

	if (!old->profile)
		meter->first_usage_ns = meter->read_usage_ns = usage;
	if (host->paused && !old->paused)
		meter->paused_usage_ns = usage;
	grid.paused = host->paused;
	init_rows(&rebuild, usage);
	for (size_t row = 0; row < grid.n_rows; row++)
		rebuild_row(&rebuild, row);

	const struct kernel_grid built = grid;

	grid = *old;
	meter->grid = built;
	update_summary(meter);
	return 0;
}

void kernel_meter_deinit(struct meter *base)
{
	struct kernel_meter *meter = kernel_meter_of(base);
	struct kernel_grid *grid = &meter->grid;

	if (grid->profile)
		event_group_close(grid->members, grid->n_rows * grid->profile->events.count,
		                  meter->host->budget);
	grid_deinit(grid);
	update_summary(meter);
}

bool kernel_meter_wants_rebuild(const struct kernel_meter *meter)
{
	const struct kernel_grid *grid = &meter->grid;
	const struct cpus *cpus = meter->host->cpus;

	for (size_t row = 0; row < grid->n_rows; row++) {
		const struct event_group all = grid_whole_row(grid, row);

		if (grid->rows[row].epoch != cpus->slots[row].epoch ||
		    event_group_wants_retry(&all, meter->host->budget))
			return true;
	}
	return grid->n_rows != cpus->count || grid->paused != meter->host->paused;
}
