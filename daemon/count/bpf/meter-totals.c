/* Gives a meter's sums, and its rows for CPUs, as raw counts. */
#include "daemon/count/bpf/meter.h"

#define CAUSE_NO_MEMORY "pmud ran out of memory"

/* The starvation of the event's group on one CPU, or NULL if it is not starved there. */
static const struct column_activity *starvation_on(const struct bpf_state_row *row,
                                                   const struct column_source *source)
{
	if (source->kind != SOURCE_TIMED || !(row->live >> source->column & 1))
		return NULL;

	const size_t first = source->column - source->rank;
	const struct column_activity *activity =
		&row->activity[first + (size_t)__builtin_ctzll(row->live >> first)];

	return activity->waiting_ns > SCALER_STARVED_NS ? activity : NULL;
}

/* Adds the time that is missing on no CPU in particular. Every row shows all of it. */
static void add_lost(struct raw_count *raw, const struct shared_meter *meter,
                     const struct inexact_sum *inexact)
{
	if (inexact && inexact->lost_ns > 0) {
		raw->missed_ns += inexact->lost_ns;
		if (!raw->missed_cause)
			raw->missed_cause = inexact->lost_cause;
	}
	if (meter->no_memory_ns > 0) {
		raw->missed_ns += meter->no_memory_ns;
		raw->missed_cause = CAUSE_NO_MEMORY;
	}
}

static void add_inexact(struct raw_count *sum, const struct shared_counter *counter,
                        const struct bpf_state *state)
{
	const struct inexact_sum *inexact = counter->inexact;
	const struct column_activity *starvation =
		inexact->starved_slot > 0
			? starvation_on(&state->rows[inexact->starved_slot - 1], &counter->source)
			: NULL;

	raw_count_add_accumulator(sum, &inexact->accumulator, 0, &(struct counter_fault){}, false);
	if (starvation) {
		sum->starved = true;
		sum->starved_since_ns = starvation->last_run_ns;
	}
}

static void fill_sums(const struct shared_meter *meter, const struct bpf_state *state,
                      const struct counter_fault *fault, struct raw_count *sums)
{
	if (state->flush_fault.cause)
		fault = &state->flush_fault;

	for (size_t i = 0; i < meter->rows.n_events; i++) {
		const struct shared_counter *counter = &meter->counters[i];
		const struct column_source *source = &counter->source;
		struct raw_count *sum = &sums[i];

		sum->value = counter->count;
		sum->counts = (struct scaler_counts){ counter->count, counter->counted_ns,
			                              counter->counted_ns };
		sum->since_ns = counter->since_ns;
		if (counter->inexact)
			add_inexact(sum, counter, state);
		add_lost(sum, meter, counter->inexact);

		if (source->kind == SOURCE_NONE)
			sum->fault.cause = columns_why_not(&meter->profile->events.events[i]);
		else if (source->kind != SOURCE_HOOK && state->column_faults[source->column].cause)
			sum->fault = state->column_faults[source->column];
		else if (fault)
			sum->fault = *fault;
	}
}

bool shared_meter_exact_sums(const struct shared_meter *meter, const struct bpf_state *state,
                             struct counter_value *ret)
{
	const size_t n_events = meter->rows.n_events;

	if (state->flush_fault.cause || meter->no_memory_ns > 0)
		return false;
	for (size_t i = 0; i < n_events; i++) {
		const struct shared_counter *counter = &meter->counters[i];
		const struct column_source *source = &counter->source;

		if (counter->inexact || counter->since_ns == 0 || source->kind == SOURCE_NONE ||
		    (source->kind != SOURCE_HOOK && state->column_faults[source->column].cause))
			return false;
		counter_value_of_exact(&ret[i], counter->count, counter->counted_ns,
		                       counter->since_ns);
	}
	return true;
}

static void fill_counts(const struct shared_meter *meter, size_t index, size_t event,
                        const struct raw_count *sum, struct raw_count *raw)
{
	const struct cpu_rows *rows = &meter->rows;
	const uint64_t *row = cpu_rows_at(rows, index);
	const struct inexact_sum *inexact = meter->counters[event].inexact;

	if (!row || sum->since_ns == 0)
		return;

	const uint64_t waited_ns = cpu_rows_get(rows, index, event, CPU_FIELD_WAITED_NS);

	raw->counts.raw = row[CPU_ROW_RAW + event];
	raw->counts.enabled_ns =
		row[CPU_ROW_RAN_NS] - cpu_rows_get(rows, index, event, CPU_FIELD_DISABLED_NS);
	raw->counts.running_ns = raw->counts.enabled_ns - waited_ns;
	raw->value = raw->counts.raw + cpu_rows_get(rows, index, event, CPU_FIELD_SCALED);
	raw->missed_ns = cpu_rows_get(rows, index, event, CPU_FIELD_MISSED_NS);
	raw->uncertainty.count = cpu_rows_get(rows, index, event, CPU_FIELD_UNCERTAIN_COUNT);
	raw->uncertainty.ns = cpu_rows_get(rows, index, event, CPU_FIELD_UNCERTAIN_NS);
	if (raw->missed_ns > 0 && inexact)
		raw->missed_cause = inexact->accumulator.gap_cause;
}

/* index is that of the CPU's row, or SIZE_MAX if the cgroup has never run there. */
static void add_row(const struct shared_meter *meter, const struct bpf_state *state, size_t slot,
                    size_t index, struct totals *ret)
{
	const struct bpf_state_row *row = &state->rows[slot];
	struct raw_count *raw_counts =
		totals_add_row(ret, (int32_t)state->host->cpus->slots[slot].id);

	for (size_t i = 0; i < meter->rows.n_events; i++) {
		const struct column_source *source = &meter->counters[i].source;
		const struct raw_count *sum = &totals_row(ret, 0)[i];
		struct raw_count *raw = &raw_counts[i];

		raw->since_ns = sum->since_ns;
		fill_counts(meter, index, i, sum, raw);
		raw->starved = raw->missed_ns > 0 && starvation_on(row, source);
		add_lost(raw, meter, meter->counters[i].inexact);

		if (source->kind == SOURCE_NONE)
			raw->fault = sum->fault;
		else if (source->kind != SOURCE_HOOK && row->members[source->column].fault.cause)
			raw->fault = row->members[source->column].fault;
		else if (row->flush_fault.cause)
			raw->fault = row->flush_fault;
	}
}

void shared_meter_totals(const struct shared_meter *meter, const struct bpf_state *state,
                         const struct counter_fault *fault, bool per_cpu, struct totals *ret)
{
	const struct cpu_rows *rows = &meter->rows;

	fill_sums(meter, state, fault, totals_row(ret, 0));
	ret->lacks_cpus = rows->dropped;
	if (!per_cpu || rows->dropped)
		return;

	for (size_t slot = 0, index = 0; slot < state->n_rows; slot++) {
		if (index < rows->count && rows->slots[index] == slot)
			add_row(meter, state, slot, index++, ret);
		else if (!ret->only_used_cpus && state->host->cpus->slots[slot].online)
			add_row(meter, state, slot, SIZE_MAX, ret);
	}
}
