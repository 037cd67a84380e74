/* Reads a meter's grid, and gives or resumes its totals. */
#include "daemon/count/cgroup-events/meter.h"

#include "lib/base/array.h"
#include "lib/event/syntax.h"

/* A cgroup's CPU time and its events' time may drift apart by this much, and by a tenth. */
#define DRIFT_MAX_NS (20 * NS_PER_MS)

/*
 * A cgroup that runs briefly on many CPUs may not meet the event on one of them for a long time. So
 * its waits there are scaled by the rate on the CPUs on which the event has been multiplexed.
 */
static void settle_waits(const struct kernel_grid *grid, size_t event)
{
	struct scaler_counts rate = {};

	for (size_t row = 0; row < grid->n_rows; row++) {
		const struct scaler *scaler = &grid_row(grid, row)[event].accumulator.scaler;

		rate.raw += scaler->window.raw;
		rate.running_ns += scaler->window.running_ns;
	}
	for (size_t row = 0; row < grid->n_rows; row++)
		scaler_settle(&grid_row(grid, row)[event].accumulator.scaler, &rate);
}

static uint64_t enabled_ns_of(const struct kernel_grid *grid)
{
	uint64_t most_ns = 0;

	for (size_t i = 0; i < grid->profile->events.count; i++) {
		uint64_t enabled_ns = 0;

		for (size_t row = 0; row < grid->n_rows; row++)
			enabled_ns += grid_row(grid, row)[i].accumulator.scaler.total.enabled_ns;
		most_ns = MAX(most_ns, enabled_ns);
	}
	return most_ns;
}

/* Whether the cgroup has used more CPU time since the last call than the rows that were read show.
 */
static bool has_run_unread(struct kernel_meter *meter)
{
	_cleanup_close_ int cgroup_fd = -1;
	const uint64_t enabled_ns = enabled_ns_of(&meter->grid);
	const uint64_t counted_ns = enabled_ns - MIN(meter->read_enabled_ns, enabled_ns);
	uint64_t usage_ns = 0;

	if (!meter->grid.profile->device && !text_equal(meter->cgroup.path, "/"))
		cgroup_fd =
			cgroupfs_open(meter->host->hierarchy, meter->cgroup.path, meter->cgroup.id);
	if (cgroup_fd < 0 || cgroupfs_usage_ns(cgroup_fd, &usage_ns) < 0)
		return true;

	const uint64_t used_ns = usage_ns - MIN(meter->read_usage_ns, usage_ns);

	meter->read_usage_ns = usage_ns;
	meter->read_enabled_ns = enabled_ns;
	return used_ns > counted_ns + counted_ns / 10 + DRIFT_MAX_NS;
}

void kernel_meter_read(struct kernel_meter *meter, uint64_t now_ns, bool quietly)
{
	const struct kernel_grid *grid = &meter->grid;
	bool has_nohz_full = false;

	for (size_t row = 0; row < grid->n_rows; row++) {
		const struct cpu *cpu = &meter->host->cpus->slots[row];

		EVENT_GROUP_FOREACH(group, &grid->profile->events, grid_row(grid, row)) {
			has_nohz_full |= cpu->nohz_full && event_group_descriptors(&group) > 0;
			if (!quietly || !cpu->nohz_full)
				event_group_read(&group, cpu->id, now_ns);
		}
	}
	for (size_t i = 0; meter->may_multiplex && i < grid->profile->events.count; i++)
		settle_waits(grid, i);

	const bool has_run = has_nohz_full && has_run_unread(meter);

	meter->is_stale = quietly && (meter->is_stale || has_run);
}

/* The online CPUs that the event is meant for. At least 1. */
static uint64_t count_rows_of(const struct kernel_grid *grid, size_t event)
{
	uint64_t count = 0;

	for (size_t row = 0; row < grid->n_rows; row++)
		count += grid->rows[row].online && !grid_row(grid, row)[event].elsewhere;
	return MAX(count, 1);
}

/* The shared back end's sums need not be those of its rows. The differences wrap at 2^64. */
static void resume_rest(const struct kernel_grid *grid, size_t event, const struct raw_count *sum)
{
	struct raw_count rest = *sum;

	for (size_t row = 0; row < grid->n_rows; row++) {
		const struct accumulator *accumulator = &grid_row(grid, row)[event].accumulator;

		rest.value -= accumulator->scaler.value;
		rest.counts.raw -= accumulator->scaler.total.raw;
		rest.counts.enabled_ns -= accumulator->scaler.total.enabled_ns;
		rest.counts.running_ns -= accumulator->scaler.total.running_ns;
		rest.uncertainty.count -= accumulator->uncertainty.count;
		rest.uncertainty.ns -= accumulator->uncertainty.ns;
	}
	rest.carried_ns = 0;
	accumulator_resume(&grid->rest[event], &rest);
}

int kernel_meter_resume(struct meter *base, const struct resume_point *from)
{
	struct kernel_meter *meter = kernel_meter_of(base);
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
			struct group_member *member = &grid_row(grid, row)[i];

			if (sums[i].since_ns == 0)
				continue;
			grid->since_ns[i] = sums[i].since_ns;
			member->accumulator = (struct accumulator){};
			if (raw_counts)
				accumulator_resume(&member->accumulator, &raw_counts[i]);
			member->has_counted |=
				raw_counts || (grid->rows[row].online && !member->elsewhere);
			if (!grid->rows[row].online || member->elsewhere)
				continue;

			/* It is not known which CPU missed the time, so each takes a share. */
			accumulator_add_gap(&member->accumulator,
			                    howmany(sums[i].missed_ns, shares[i]),
			                    sums[i].missed_cause);
			accumulator_add_gap(&member->accumulator, howmany(from->gap_ns, shares[i]),
			                    CAUSE_DOWNTIME);
		}
	}
	for (size_t i = 0; i < grid->profile->events.count; i++)
		if (sums[i].since_ns != 0)
			resume_rest(grid, i, &sums[i]);
	meter->lacks_cpus = from->totals->lacks_cpus;
	return 0;
}

static void add_row(const struct kernel_grid *grid, size_t row, struct raw_count *raw_counts)
{
	for (size_t i = 0; i < grid->profile->events.count; i++) {
		const struct group_member *member = &grid_row(grid, row)[i];
		const bool has_begun = member->has_counted || !member->fault.cause;

		raw_count_add_accumulator(&raw_counts[i], &member->accumulator,
		                          has_begun ? grid->since_ns[i] : 0, &member->fault,
		                          member->fd >= 0);
	}
}

/*
 * It is not known on which CPU the cgroup ran before its events were open, so each row takes a
 * share by its enabled time.
 */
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
	const struct counter_fault stale = { .cause = CAUSE_NOHZ_FULL };
	const struct kernel_meter *meter = kernel_meter_of(base);
	const struct kernel_grid *grid = &meter->grid;

	ret->lacks_cpus = meter->lacks_cpus;
	for (size_t row = 0; row < grid->n_rows; row++) {
		bool has_row = grid->rows[row].online &&
		               !(grid->profile->device && grid_row(grid, row)->elsewhere);

		for (size_t i = 0; i < grid->profile->events.count; i++)
			has_row |= grid_row(grid, row)[i].has_counted;
		if (!has_row)
			continue;
		add_row(grid, row, totals_row(ret, 0));
		if (per_cpu && !meter->lacks_cpus)
			add_row(grid, row,
			        totals_add_row(ret, (int32_t)meter->host->cpus->slots[row].id));
	}
	for (size_t i = 0; i < grid->profile->events.count; i++)
		raw_count_add_accumulator(&totals_row(ret, 0)[i], &grid->rest[i], 0,
		                          meter->is_stale ? &stale : &(struct counter_fault){},
		                          false);
	if (meter->cgroup.created_ns != 0 && meter->first_usage_ns != UINT64_MAX)
		add_early_time(ret, meter->first_usage_ns);
}
