/*
 * Adds the growth of one entry to a meter.
 *
 * A sum is scaled for multiplexing over all CPUs together (see scaler_add_pooled()), so that a
 * cgroup that runs briefly on each of many CPUs need not meet the event on every one of them. A
 * CPU's row gets an estimate of its own, by the nearest rate that is known.
 */
#include "daemon/count/bpf/meter.h"
#include "daemon/count/bpf/task-credit.h"

#define CAUSE_HOTPLUG                                                                             \
	"a CPU came online, and the cgroup ran on it before its counters were open; missedNs is " \
	"an upper bound"
#define CAUSE_CLOSED "the cgroup ran on a CPU while the event was not open there"

/* An event is taken to be multiplexed on a CPU for so long after it was last seen to wait there. */
#define MULTIPLEXED_NS (20 * NS_PER_S)

/* The running time that gives a usable rate. */
#define RATE_MIN_NS NS_PER_MS

/* One event's part of a difference. */
struct addition {
	struct shared_meter *meter;
	const struct entry_difference *difference;
	struct shared_counter *counter;
	size_t event;
	/* The index of the CPU's row. */
	size_t index;
	uint64_t ran_ns;
};

static void add_to_row(const struct addition *addition, enum cpu_field field, uint64_t amount)
{
	cpu_rows_add(&addition->meter->rows, addition->index, addition->event, field, amount);
}

static uint64_t multiply_divide(uint64_t a, uint64_t b, uint64_t divisor)
{
	return (uint64_t)(((unsigned __int128)a * b + divisor / 2) / divisor);
}

/* The count and running time that give the rate where the event is multiplexed, lately if possible.
 */
static struct scaler_counts rate_of_sum(const struct shared_counter *counter)
{
	const struct scaler *scaler = &counter->inexact->accumulator.scaler;

	return scaler->window.running_ns >= RATE_MIN_NS ? scaler->window : scaler->total;
}

/* The same for one CPU: by this difference, or else the CPU's row, or else the sum. */
static struct scaler_counts rate_of_row(const struct addition *addition,
                                        const struct scaler_counts *counts)
{
	const struct cpu_rows *rows = &addition->meter->rows;
	const uint64_t *row = cpu_rows_at(rows, addition->index);

	if (counts->running_ns >= RATE_MIN_NS || !row)
		return *counts;

	const uint64_t running_ns =
		row[CPU_ROW_RAN_NS] -
		cpu_rows_get(rows, addition->index, addition->event, CPU_FIELD_DISABLED_NS) -
		cpu_rows_get(rows, addition->index, addition->event, CPU_FIELD_WAITED_NS);

	if (running_ns < 10 * RATE_MIN_NS)
		return rate_of_sum(addition->counter);
	return (struct scaler_counts){ .raw = row[CPU_ROW_RAW + addition->event],
		                       .running_ns = running_ns };
}

/* When the event first runs for the cgroup, the waits until then can be scaled, on every CPU. */
static void scale_first_waits(const struct addition *addition, const struct scaler_counts *rate)
{
	struct cpu_rows *rows = &addition->meter->rows;

	for (size_t index = 0; index < rows->count; index++) {
		const uint64_t waited_ns =
			cpu_rows_get(rows, index, addition->event, CPU_FIELD_WAITED_NS);
		const uint64_t missed_ns =
			cpu_rows_get(rows, index, addition->event, CPU_FIELD_MISSED_NS);

		if (waited_ns > missed_ns)
			cpu_rows_add(rows, index, addition->event, CPU_FIELD_SCALED,
			             multiply_divide(rate->raw, waited_ns - missed_ns,
			                             rate->running_ns));
	}
}

static void add_exact(struct shared_counter *counter, const struct scaler_counts *counts)
{
	counter->count += counts->raw;
	counter->counted_ns += counts->enabled_ns;
}

static void add_multiplexed(const struct addition *addition, const struct scaler_counts *counts,
                            const struct column_activity *activity)
{
	struct inexact_sum *inexact = shared_counter_inexact(addition->counter);
	const uint64_t waited_ns = counts->enabled_ns - counts->running_ns;

	if (inexact && counts->running_ns > 0 && rate_of_sum(addition->counter).running_ns == 0)
		scale_first_waits(addition, counts);
	add_to_row(addition, CPU_FIELD_WAITED_NS, waited_ns);
	if (!inexact) {
		add_exact(addition->counter, counts);
		addition->meter->no_memory_ns += waited_ns;
		return;
	}
	scaler_add_pooled(&inexact->accumulator.scaler, counts, activity->waiting_ns);
	if (activity->waiting_ns > SCALER_STARVED_NS) {
		inexact->starved_slot = addition->difference->slot + 1;
		add_to_row(addition, CPU_FIELD_MISSED_NS, waited_ns);
		return;
	}

	const struct scaler_counts rate = rate_of_row(addition, counts);

	if (waited_ns > 0 && rate.running_ns > 0)
		add_to_row(addition, CPU_FIELD_SCALED,
		           multiply_divide(rate.raw, waited_ns, rate.running_ns));
}

/*
 * An event's times are its leader's: when a pinned group loses its counters, only the leader shows
 * a wait, and the other members' times just stop.
 */
static size_t rank_of_leader(const struct column_source *source, const struct bpf_state_row *row)
{
	return (size_t)__builtin_ctzll(row->live >> (source->column - source->rank));
}

/*
 * perf's times give only the share of the time that the event ran. Its enabled time is the cgroup's
 * time by the hook's clock, as that of every other event is, so a row stores that time once.
 */
static void add_timed(const struct addition *addition, uint64_t raw)
{
	const struct entry_difference *difference = addition->difference;
	struct shared_counter *counter = addition->counter;
	const struct column_source *source = &counter->source;
	const size_t before = source->rank - rank_of_leader(source, difference->row);
	const uint64_t *times = &difference->words[source->word - before * HOOK_TIMED_WORDS];
	const struct column_activity *activity =
		&difference->row->activity[source->column - before];
	struct scaler_counts counts = { .raw = raw };

	if (times[HOOK_TIMED_ENABLED_NS] > 0)
		counts.enabled_ns = counts.running_ns = addition->ran_ns + difference->ahead_ns;
	if (times[HOOK_TIMED_WAITED_NS] > 0)
		counts.running_ns -= multiply_divide(counts.enabled_ns, times[HOOK_TIMED_WAITED_NS],
		                                     times[HOOK_TIMED_ENABLED_NS]);
	add_to_row(addition, CPU_FIELD_DISABLED_NS, addition->ran_ns - counts.enabled_ns);

	if (counter->inexact && counts.running_ns > 0)
		counter->inexact->accumulator.ran_ns = difference->now_ns;

	/* A CPU on which the event never waits says nothing of the rate during the others' waits.
	 */
	if (counts.enabled_ns == 0 || activity->last_wait_ns == 0 ||
	    difference->now_ns - activity->last_wait_ns > MULTIPLEXED_NS)
		add_exact(counter, &counts);
	else
		add_multiplexed(addition, &counts, activity);
}

static void add_gap(const struct addition *addition)
{
	const struct entry_difference *difference = addition->difference;
	const size_t column = addition->counter->source.column;
	struct inexact_sum *inexact = shared_counter_inexact(addition->counter);
	const char *cause = CAUSE_CLOSED;

	if (difference->row->paused >> column & 1)
		cause = CAUSE_HOLD;
	else if (difference->maybe_dead || !difference->row->members[column].fault.cause)
		cause = CAUSE_HOTPLUG;

	if (inexact)
		accumulator_add_gap(&inexact->accumulator, addition->ran_ns, cause);
	else
		addition->meter->no_memory_ns += addition->ran_ns;
	add_to_row(addition, CPU_FIELD_MISSED_NS, addition->ran_ns);
}

static void add_uncertainty(const struct addition *addition, const struct uncertainty *uncertainty)
{
	if (uncertainty->count == 0 && uncertainty->ns == 0)
		return;

	struct inexact_sum *inexact = shared_counter_inexact(addition->counter);

	if (inexact)
		uncertainty_add(&inexact->accumulator.uncertainty, uncertainty);
	else
		addition->meter->no_memory_ns += addition->ran_ns;
	add_to_row(addition, CPU_FIELD_UNCERTAIN_COUNT, uncertainty->count);
	add_to_row(addition, CPU_FIELD_UNCERTAIN_NS, uncertainty->ns);
}

/* The general case, of which shared_meter_add() does the commonest by itself. */
__attribute__((noinline)) static void add_event(const struct addition *addition)
{
	const struct entry_difference *difference = addition->difference;
	const struct column_source *source = &addition->counter->source;
	const bool has_column = source->kind != SOURCE_HOOK;
	struct task_credit credit = {};

	if (source->kind == SOURCE_NONE ||
	    (has_column && !(difference->row->live >> source->column & 1))) {
		add_to_row(addition, CPU_FIELD_DISABLED_NS, addition->ran_ns);
		if (source->kind != SOURCE_NONE &&
		    !difference->row->members[source->column].elsewhere)
			add_gap(addition);
		return;
	}
	if (difference->tail)
		credit = task_credit_of(source, difference->tail,
		                        addition->meter->node->id == HOOK_ROOT_CGROUP_ID);

	const uint64_t raw = difference->words[source->word] + credit.count;
	uint64_t *row = cpu_rows_at(&addition->meter->rows, addition->index);

	if (row)
		row[CPU_ROW_RAW + addition->event] += raw;
	if (source->kind == SOURCE_TIMED)
		add_timed(addition, raw);
	else
		add_exact(addition->counter,
		          &(struct scaler_counts){ .raw = raw, .enabled_ns = addition->ran_ns });
	add_uncertainty(addition, &credit.uncertainty);
	if (difference->maybe_dead && has_column)
		add_gap(addition);
}

void shared_meter_add(struct shared_meter *meter, const struct entry_difference *difference)
{
	const size_t index = cpu_rows_ensure(&meter->rows, difference->slot);
	const size_t n_events = meter->rows.n_events;
	const uint64_t live = difference->row->live;
	const bool is_common = !difference->tail && !difference->maybe_dead;
	uint64_t ran_ns = difference->words[HOOK_WORD_ELAPSED_NS];
	uint64_t *row = cpu_rows_at(&meter->rows, index);

	/* The host's root cgroup has been given the time around hidden switches already. */
	if (difference->tail && meter->node->id != HOOK_ROOT_CGROUP_ID)
		ran_ns += difference->tail[HOOK_TAIL_RUN_NS];
	if (row)
		row[CPU_ROW_RAN_NS] += ran_ns;

	for (size_t i = 0; i < n_events; i++) {
		struct shared_counter *counter = &meter->counters[i];
		const struct column_source *source = &counter->source;

		if (counter->since_ns == 0)
			continue;
		if (is_common && (source->kind == SOURCE_HOOK ||
		                  (source->kind == SOURCE_PLAIN && (live >> source->column & 1)))) {
			const uint64_t raw = difference->words[source->word];

			counter->count += raw;
			counter->counted_ns += ran_ns;
			if (row)
				row[CPU_ROW_RAW + i] += raw;
		} else {
			add_event(
				&(struct addition){ meter, difference, counter, i, index, ran_ns });
			row = cpu_rows_at(&meter->rows, index);
		}
	}
}
