#include "daemon/count/bpf/meter.h"

#include "lib/base/array.h"
#include "lib/event/syntax.h"

static void free_counters(struct shared_meter *meter)
{
	for (size_t i = 0; meter->profile && i < meter->profile->events.count; i++)
		free(meter->counters[i].inexact);
	free(TAKE(meter->counters));
	profile_unref(TAKE(meter->profile));
}

void shared_meter_deinit(struct shared_meter *meter)
{
	cpu_rows_deinit(&meter->rows);
	free_counters(meter);
}

void shared_meter_remap(struct shared_meter *meter, const struct bpf_state *state)
{
	struct column_source sources[SYNTAX_EVENTS_MAX];

	columns_map(&state->columns, meter->profile, sources);
	for (size_t i = 0; i < meter->profile->events.count; i++)
		meter->counters[i].source = sources[i];
}

struct inexact_sum *shared_counter_inexact(struct shared_counter *counter)
{
	if (!counter->inexact)
		counter->inexact = calloc(1, sizeof(*counter->inexact));
	return counter->inexact;
}

/* Two events of a profile can continue the same counter, so each gets a copy. */
static int copy_counter(struct shared_counter *counter, const struct shared_counter *old)
{
	*counter = *old;
	counter->inexact = NULL;
	if (!old->inexact)
		return 0;
	if (!shared_counter_inexact(counter))
		return -ENOMEM;
	*counter->inexact = *old->inexact;
	return 0;
}

int shared_meter_set_profile(struct shared_meter *meter, struct profile *profile,
                             const struct bpf_state *state)
{
	const size_t n_events = profile->events.count;
	_cleanup_(free_counters) struct shared_meter next = {
		.counters = calloc(n_events, sizeof(*next.counters)),
	};
	size_t from[SYNTAX_EVENTS_MAX];

	if (!next.counters)
		return -ENOMEM;
	next.profile = profile_ref(profile);
	for (size_t i = 0; meter->profile && i < n_events; i++) {
		from[i] = event_list_find_counter(&meter->profile->events,
		                                  &profile->events.events[i]);
		if (from[i] != SIZE_MAX &&
		    copy_counter(&next.counters[i], &meter->counters[from[i]]) < 0)
			return -ENOMEM;
	}

	if (meter->profile)
		cpu_rows_select(&meter->rows, from, n_events);
	else
		cpu_rows_init(&meter->rows, n_events, state->host->per_cpu_budget);
	free_counters(meter);
	meter->profile = TAKE(next.profile);
	meter->counters = TAKE(next.counters);
	meter->meter.sums = (const char *)meter->counters;
	meter->meter.sums_size = n_events * sizeof(*meter->counters);
	shared_meter_remap(meter, state);
	return 0;
}

void shared_meter_begin(struct shared_meter *meter, const struct bpf_state *state,
                        uint64_t since_ns)
{
	struct cpu_rows *rows = &meter->rows;

	for (size_t i = 0; i < meter->profile->events.count; i++) {
		struct shared_counter *counter = &meter->counters[i];

		if (counter->since_ns != 0 || counter->source.kind == SOURCE_NONE)
			continue;
		if (counter->source.kind != SOURCE_HOOK &&
		    !bpf_state_column_open(state, counter->source.column))
			continue;
		counter->since_ns = since_ns;
		for (size_t index = 0; index < rows->count; index++)
			cpu_rows_add(rows, index, i, CPU_FIELD_DISABLED_NS,
			             cpu_rows_at(rows, index)[CPU_ROW_RAN_NS]);
	}
}

void shared_meter_add_missed(struct shared_meter *meter, uint64_t lost_ns, const char *cause)
{
	for (size_t i = 0; lost_ns > 0 && i < meter->profile->events.count; i++) {
		if (meter->counters[i].since_ns == 0)
			continue;

		struct inexact_sum *inexact = shared_counter_inexact(&meter->counters[i]);

		if (!inexact) {
			meter->no_memory_ns += lost_ns;
			continue;
		}
		inexact->lost_ns += lost_ns;
		inexact->lost_cause = cause;
	}
}

static int resume_counter(struct shared_counter *counter, const struct raw_count *sum)
{
	free(TAKE(counter->inexact));
	counter->count = counter->counted_ns = 0;
	if (sum->since_ns == 0)
		return 0;
	counter->since_ns = sum->since_ns;
	if (raw_count_is_exact(sum)) {
		counter->count = sum->value;
		counter->counted_ns = sum->counts.enabled_ns;
		return 0;
	}

	struct inexact_sum *inexact = shared_counter_inexact(counter);

	if (!inexact)
		return -ENOMEM;
	accumulator_resume(&inexact->accumulator, sum);
	inexact->lost_ns = sum->missed_ns;
	inexact->lost_cause = sum->missed_cause;
	return 0;
}

/* Missed time is left out, since all of it has gone to the sums, as of no CPU in particular. */
static void resume_row(struct shared_meter *meter, size_t slot, const struct raw_count *raw_counts)
{
	struct cpu_rows *rows = &meter->rows;
	uint64_t ran_ns = 0;

	for (size_t i = 0; i < rows->n_events; i++)
		ran_ns = MAX(ran_ns, raw_counts[i].counts.enabled_ns);

	const size_t index = cpu_rows_ensure(rows, slot);
	uint64_t *row = cpu_rows_at(rows, index);

	if (!row)
		return;
	row[CPU_ROW_RAN_NS] = ran_ns;
	for (size_t i = 0; i < rows->n_events; i++)
		row[CPU_ROW_RAW + i] = raw_counts[i].counts.raw;

	for (size_t i = 0; i < rows->n_events; i++) {
		const struct raw_count *raw = &raw_counts[i];

		if (meter->counters[i].since_ns == 0)
			continue;
		cpu_rows_add(rows, index, i, CPU_FIELD_SCALED, raw->value - raw->counts.raw);
		cpu_rows_add(rows, index, i, CPU_FIELD_WAITED_NS,
		             raw->counts.enabled_ns - raw->counts.running_ns);
		cpu_rows_add(rows, index, i, CPU_FIELD_DISABLED_NS,
		             ran_ns - raw->counts.enabled_ns);
		cpu_rows_add(rows, index, i, CPU_FIELD_UNCERTAIN_COUNT, raw->uncertainty.count);
		cpu_rows_add(rows, index, i, CPU_FIELD_UNCERTAIN_NS, raw->uncertainty.ns);
	}
}

int shared_meter_resume(struct shared_meter *meter, const struct resume_point *from,
                        struct cpus *cpus)
{
	const struct totals *totals = from->totals;

	for (size_t i = 0; i < meter->profile->events.count; i++)
		if (resume_counter(&meter->counters[i], &totals_row(totals, 0)[i]) < 0)
			return -ENOMEM;

	cpu_rows_deinit(&meter->rows);
	meter->rows.dropped = totals->lacks_cpus;
	for (size_t row = 1; row < totals->n_rows; row++) {
		size_t slot = 0;

		if (cpus_slot_of(cpus, (uint32_t)totals->cpus[row], &slot) < 0)
			return -ENOMEM;
		resume_row(meter, slot, totals_row(totals, row));
	}
	shared_meter_add_missed(meter, from->gap_ns, CAUSE_DOWNTIME);
	return 0;
}
