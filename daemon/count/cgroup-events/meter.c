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
	bool thorough;
	struct group_site site;
	/* For each new event, its column in the old grid, or SIZE_MAX. */
	size_t old_column[SYNTAX_EVENTS_MAX];
	/* CLOCK_REALTIME. Every counter that begins in this rebuild begins then. */
	uint64_t began_ns;
};

static struct cell *grid_row(const struct kernel_grid *grid, size_t row)
{
	return grid->cells + row * grid->profile->events.count;
}

static struct group grid_group(const struct kernel_grid *grid, size_t row, size_t leader)
{
	const struct pmud_event_list *events = &grid->profile->events;

	return (struct group){ &events->events[leader], &grid_row(grid, row)[leader],
		               event_list_group_size(events, leader) };
}

/* A whole row passes for one group wherever leaders do not matter. */
static struct group grid_whole_row(const struct kernel_grid *grid, size_t row)
{
	return (struct group){ grid->profile->events.events, grid_row(grid, row),
		               grid->profile->events.count };
}

static void grid_deinit(struct kernel_grid *grid)
{
	profile_unref(grid->profile);
	free(grid->rows);
	free(grid->cells);
	free(grid->since_ns);
	*grid = (struct kernel_grid){};
}

static int grid_init(struct kernel_grid *grid, struct profile *profile, size_t n_rows)
{
	const size_t n_events = profile->events.count;

	*grid = (struct kernel_grid){
		.profile = profile_ref(profile),
		.n_rows = n_rows,
		.rows = calloc(n_rows, sizeof(*grid->rows)),
		.cells = calloc(n_rows * n_events, sizeof(*grid->cells)),
		.since_ns = calloc(n_events, sizeof(*grid->since_ns)),
	};
	if (!grid->rows || !grid->cells || !grid->since_ns)
		return -ENOMEM;
	for (size_t i = 0; i < n_rows * n_events; i++)
		grid->cells[i] = CELL_EMPTY;
	return 0;
}

static void read_row(const struct kernel_meter *meter, const struct kernel_grid *grid, size_t row,
                     uint64_t now_ns)
{
	for (size_t leader = 0; leader < grid->profile->events.count;) {
		const struct group group = grid_group(grid, row, leader);

		group_read(&group, meter->host->cpus->slots[row].id, now_ns);
		leader += group.size;
	}
}

/* UINT64_MAX where it says nothing: the root also counts while it is idle. */
static uint64_t usage_ns(const struct rebuild *rebuild)
{
	uint64_t usage = UINT64_MAX;

	if (rebuild->site.cgroup_fd >= 0 && !text_equal(rebuild->meter->cgroup.path, "/"))
		cgroupfs_usage_ns(rebuild->site.cgroup_fd, &usage);
	return usage;
}

/* The old grid's group with the same members, if it is fit to go on. */
static bool find_sound_group(const struct rebuild *rebuild, size_t row, const struct group *group,
                             size_t leader, struct group *ret)
{
	const size_t old_leader = rebuild->old_column[leader];

	if (row >= rebuild->old->n_rows ||
	    rebuild->old->rows[row].epoch != rebuild->new->rows[row].epoch)
		return false;
	if (old_leader == SIZE_MAX ||
	    rebuild->old->profile->events.events[old_leader].leader != old_leader)
		return false;

	*ret = grid_group(rebuild->old, row, old_leader);
	if (!group_same_events(ret, group))
		return false;
	for (size_t i = 0; i < group->size; i++)
		if (rebuild->old_column[leader + i] != old_leader + i)
			return false;
	if (rebuild->old->paused != rebuild->new->paused &&
	    group_uses_core_pmu(group, rebuild->meter->host->sysfs))
		return false;
	/* When a CPU goes offline, the kernel reads its devices through another. */
	if (rebuild->site.device_cpus && rebuild->new->rows[row].online &&
	    ret->cells[0].elsewhere == bitmap_has(rebuild->site.device_cpus,
	                                          rebuild->meter->host->cpus->slots[row].id))
		return false;
	if (rebuild->thorough && group_descriptors(ret) == 0)
		return false;
	return !group_wants_retry(ret, rebuild->meter->host->budget);
}

static void move_group(const struct group *to, const struct group *from)
{
	for (size_t i = 0; i < to->size; i++) {
		to->cells[i] = from->cells[i];
		from->cells[i].fd = -1;
		/* That text belongs to the profile, and the old one is going. */
		if (to->events[i].failure != 0)
			to->cells[i].fault.cause = to->events[i].failure_reason;
	}
}

/* How much of a stretch of time the cgroup can have run for, given its usage at the start. */
static uint64_t bound_by_usage(const struct rebuild *rebuild, uint64_t gap_ns, uint64_t before,
                               uint64_t shares)
{
	const uint64_t after = usage_ns(rebuild);

	return before == UINT64_MAX || after == UINT64_MAX
	               ? gap_ns
	               : MIN(gap_ns, howmany(after - before, shares));
}

/* Books the time between a cell's last cover and now. */
static void book_gap(const struct rebuild *rebuild, size_t row, struct cell *cell,
                     const struct cell *old, bool hotplug)
{
	const uint64_t gap_ns = clock_now_ns(CLOCK_MONOTONIC) - cell->covered_ns;

	/* A hold stops every CPU, and nothing says which the cgroup ran on: each takes a share. */
	if (old && old->fault.paused)
		history_add_gap(&cell->history,
		                bound_by_usage(rebuild, gap_ns, rebuild->meter->paused_usage_ns,
		                               cpus_online(rebuild->meter->host->cpus)),
		                CAUSE_HOLD);
	else
		history_add_gap(
			&cell->history,
			bound_by_usage(rebuild, gap_ns, rebuild->new->rows[row].usage_ns, 1),
			hotplug ? CAUSE_HOTPLUG : CAUSE_REOPENED);
}

/* Gives a newly made cell the history of the one that it replaces. */
static void inherit(const struct rebuild *rebuild, size_t row, size_t event, uint64_t now_ns)
{
	const size_t column = rebuild->old_column[event];
	const bool had_row = row < rebuild->old->n_rows;
	const struct cell *old =
		column != SIZE_MAX && had_row ? &grid_row(rebuild->old, row)[column] : NULL;
	const bool hotplug =
		!had_row || rebuild->old->rows[row].epoch != rebuild->new->rows[row].epoch;
	const bool had_begun = column != SIZE_MAX && rebuild->old->since_ns[column] != 0;
	struct cell *cell = &grid_row(rebuild->new, row)[event];

	if (old) {
		cell->history = old->history;
		cell->has_counted = old->has_counted;
		cell->covered_ns = old->covered_ns;
	}
	/* A dead event reads as well as a live one, so its last read proves nothing. */
	if (!had_begun)
		cell->covered_ns = now_ns;
	else if (hotplug && !(old && old->fault.cause))
		cell->covered_ns = rebuild->meter->host->cpus->slots[row].epoch_start_ns;

	/* Its last read failed, and with its CPU gone there will be no other. */
	if (had_begun && old && old->fd >= 0 && old->fault.cause && !rebuild->new->rows[row].online)
		history_add_gap(&cell->history,
		                bound_by_usage(rebuild, now_ns - MIN(old->covered_ns, now_ns),
		                               rebuild->old->rows[row].usage_ns, 1),
		                CAUSE_UNPLUGGED);
	if (cell->fd < 0)
		return;

	if (had_begun && !(old && old->elsewhere) &&
	    (hotplug || !old || old->fd < 0 || old->fault.cause))
		book_gap(rebuild, row, cell, old, hotplug);
	if (rebuild->new->since_ns[event] == 0)
		rebuild->new->since_ns[event] = rebuild->began_ns;
	cell->has_counted = true;
	cell->covered_ns = now_ns;
}

static void rebuild_row(struct rebuild *rebuild, size_t row)
{
	const size_t n_events = rebuild->new->profile->events.count;
	const bool online = rebuild->new->rows[row].online;
	struct group leftovers = {};
	bool moved[SYNTAX_EVENTS_MAX] = {};
	struct group group = {};
	struct group old = {};

	for (size_t leader = 0; leader < n_events; leader += group.size) {
		group = grid_group(rebuild->new, row, leader);
		if (find_sound_group(rebuild, row, &group, leader, &old)) {
			move_group(&group, &old);
			memset(&moved[leader], true, group.size);
		}
	}
	if (row < rebuild->old->n_rows)
		leftovers = grid_whole_row(rebuild->old, row);

	rebuild->site.cpu = &rebuild->meter->host->cpus->slots[row];
	rebuild->site.credit = group_descriptors(&leftovers);
	for (size_t leader = 0; online && leader < n_events; leader += group.size) {
		group = grid_group(rebuild->new, row, leader);
		if (!moved[leader])
			group_open(&group, &rebuild->site, row > 0 ? group.cells - n_events : NULL);
	}

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (leftovers.cells)
		read_row(rebuild->meter, rebuild->old, row, now_ns);
	for (size_t leader = 0; leader < n_events; leader += group.size) {
		group = grid_group(rebuild->new, row, leader);
		if (!moved[leader])
			group_enable(&group, &rebuild->site);
	}
	for (size_t event = 0; event < n_events; event++)
		if (!moved[event])
			inherit(rebuild, row, event, now_ns);
	group_close(&leftovers, rebuild->meter->host->budget);
}

/*
 * A row keeps its mark unless it is known to lack nothing now: an older mark only widens a bound.
 */
static void mark_rows(const struct rebuild *rebuild, uint64_t usage)
{
	const struct kernel_grid *old = rebuild->old;

	for (size_t row = 0; row < rebuild->new->n_rows; row++) {
		const struct cpu *cpu = &rebuild->meter->host->cpus->slots[row];
		uint64_t mark = usage;

		if (old->n_rows > 0 && cpu->online)
			mark = row < old->n_rows ? old->rows[row].usage_ns
			                         : rebuild->meter->first_usage_ns;
		rebuild->new->rows[row] = (struct kernel_row){ cpu->epoch, cpu->online, mark };
	}
}

static void take_stock(struct kernel_meter *meter)
{
	const struct kernel_grid *grid = &meter->grid;
	struct fd_budget *budget = meter->host->budget;

	budget->denied -= meter->n_denied;
	meter->n_open = meter->n_denied = 0;
	meter->may_multiplex = false;
	for (size_t row = 0; row < grid->n_rows; row++) {
		const struct group all = grid_whole_row(grid, row);

		meter->n_open += group_descriptors(&all);
		meter->may_multiplex |= group_may_wait(&all);
		for (size_t i = 0; i < all.size; i++)
			meter->n_denied += all.cells[i].fault.code == -EMFILE;
	}
	budget->denied += meter->n_denied;
}

int kernel_meter_rebuild(struct kernel_meter *meter, struct profile *profile, bool thorough)
{
	const struct backend_host *host = meter->host;
	_cleanup_close_ int cgroup_fd =
		profile->device
			? -1
			: cgroupfs_open(host->hierarchy, meter->cgroup.path, meter->cgroup.id);
	struct bitmap device_cpus = {};
	_cleanup_(grid_deinit) struct kernel_grid spare = {};
	struct kernel_grid *old = &meter->grid;
	struct rebuild rebuild = {
		.meter = meter,
		.old = old,
		.new = &spare,
		.thorough = thorough,
		.site = { .host = host,
		          .cgroup_fd = cgroup_fd,
		          .cgroup_error = profile->device ? 0 : MIN(cgroup_fd, 0),
		          .device_cpus = profile->device ? &device_cpus : NULL },
		.began_ns = clock_now_ns(CLOCK_REALTIME),
	};
	int r = profile->device ? sysfs_pmu_cpus(host->sysfs, profile->device, &device_cpus) : 0;

	if (!error_is_shortage(r))
		r = grid_init(&spare, profile, host->cpus->count);
	if (r < 0)
		return r;

	for (size_t i = 0; i < profile->events.count; i++) {
		const size_t column = old->profile
		                              ? event_list_find_counter(&old->profile->events,
		                                                        &profile->events.events[i])
		                              : SIZE_MAX;

		rebuild.old_column[i] = column;
		spare.since_ns[i] = column != SIZE_MAX ? old->since_ns[column] : 0;
	}

	const uint64_t usage = usage_ns(&rebuild);

	if (!old->profile)
		meter->first_usage_ns = usage;
	if (host->paused && !old->paused)
		meter->paused_usage_ns = usage;
	spare.paused = host->paused;
	mark_rows(&rebuild, usage);
	for (size_t row = 0; row < spare.n_rows; row++)
		rebuild_row(&rebuild, row);

	const struct kernel_grid built = spare;

	spare = *old;
	meter->grid = built;
	take_stock(meter);
	return 0;
}

void kernel_meter_deinit(struct meter *base)
{
	struct kernel_meter *meter = kernel_meter_of(base);

	for (size_t row = 0; row < meter->grid.n_rows; row++) {
		const struct group cells = grid_whole_row(&meter->grid, row);

		group_close(&cells, meter->host->budget);
	}
	grid_deinit(&meter->grid);
	take_stock(meter);
}

bool kernel_meter_wants_rebuild(const struct kernel_meter *meter)
{
	const struct kernel_grid *grid = &meter->grid;
	const struct cpus *cpus = meter->host->cpus;

	for (size_t row = 0; row < grid->n_rows; row++) {
		const struct group cells = grid_whole_row(grid, row);

		if (grid->rows[row].epoch != cpus->slots[row].epoch ||
		    group_wants_retry(&cells, meter->host->budget))
			return true;
	}
	return grid->n_rows != cpus->count || grid->paused != meter->host->paused;
}

void kernel_meter_read(struct kernel_meter *meter, uint64_t now_ns)
{
	for (size_t row = 0; row < meter->grid.n_rows; row++)
		read_row(meter, &meter->grid, row, now_ns);
}

/* The online CPUs that the event is meant for. At least 1. */
static uint64_t count_rows_of(const struct kernel_grid *grid, size_t event)
{
	uint64_t count = 0;

	for (size_t row = 0; row < grid->n_rows; row++)
		count += grid->rows[row].online && !grid_row(grid, row)[event].elsewhere;
	return MAX(count, 1);
}

int kernel_meter_resume(struct meter *base, const struct resume_point *from)
{
	const struct kernel_meter *meter = kernel_meter_of(base);

	const struct kernel_grid *grid = &meter->grid;
	const struct cpus *cpus = meter->host->cpus;
	const struct raw_count *sums = totals_row(from->totals, 0);
	uint64_t shares[SYNTAX_EVENTS_MAX];

	for (size_t i = 0; i < grid->profile->events.count; i++)
		shares[i] = count_rows_of(grid, i);

	for (size_t row = 0; row < grid->n_rows; row++) {
		const struct raw_count *raw_counts =
			totals_find_row(from->totals, (int32_t)cpus->slots[row].id, row + 1);

		for (size_t i = 0; i < grid->profile->events.count; i++) {
			struct cell *cell = &grid_row(grid, row)[i];

			if (sums[i].since_ns == 0)
				continue;
			grid->since_ns[i] = sums[i].since_ns;
			cell->history = (struct history){};
			if (raw_counts)
				history_resume(&cell->history, &raw_counts[i]);
			cell->has_counted |=
				raw_counts || (grid->rows[row].online && !cell->elsewhere);
			if (!grid->rows[row].online || cell->elsewhere)
				continue;

			/* Nothing says on which CPU the time was missed, so each takes a share. */
			history_add_gap(&cell->history, howmany(sums[i].missed_ns, shares[i]),
			                sums[i].missed_cause);
			history_add_gap(&cell->history, howmany(from->gap_ns, shares[i]),
			                CAUSE_DOWNTIME);
		}
	}
	return 0;
}

static void add_row(const struct kernel_grid *grid, size_t row, struct raw_count *raw_counts)
{
	for (size_t i = 0; i < grid->profile->events.count; i++) {
		const struct cell *cell = &grid_row(grid, row)[i];
		const bool has_begun = cell->has_counted || !cell->fault.cause;

		raw_count_add_accumulator(&raw_counts[i], &cell->history,
		                          has_begun ? grid->since_ns[i] : 0, &cell->fault,
		                          cell->fd >= 0);
	}
}

/* Nothing says on which CPU it was, so each row takes a share by the time that it has seen. */
static void add_early_time(const struct totals *totals, uint64_t early_ns)
{
	for (size_t i = 0; i < totals->profile->events.count; i++) {
		const uint64_t all_ns = totals_row(totals, 0)[i].counts.enabled_ns;

		for (size_t row = 0; row < totals->n_rows; row++) {
			struct raw_count *raw = &totals_row(totals, row)[i];

			raw->early_ns = all_ns == 0 ? early_ns
			                            : (uint64_t)((unsigned __int128)early_ns *
			                                         raw->counts.enabled_ns / all_ns);
		}
	}
}

void kernel_meter_totals(const struct meter *base, bool per_cpu, struct totals *ret)
{
	const struct kernel_meter *meter = kernel_meter_of(base);

	const struct kernel_grid *grid = &meter->grid;

	for (size_t row = 0; row < grid->n_rows; row++) {
		bool plays_part = grid->rows[row].online &&
		                  !(grid->profile->device && grid_row(grid, row)->elsewhere);

		for (size_t i = 0; i < grid->profile->events.count; i++)
			plays_part |= grid_row(grid, row)[i].has_counted;
		if (plays_part)
			add_row(grid, row, totals_row(ret, 0));
		if (plays_part && per_cpu)
			add_row(grid, row,
			        totals_add_row(ret, (int32_t)meter->host->cpus->slots[row].id));
	}
	if (meter->cgroup.created_ns != 0 && meter->first_usage_ns != UINT64_MAX)
		add_early_time(ret, meter->first_usage_ns);
}
