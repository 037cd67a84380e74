#include "daemon/count/bpf/meter.h"

#include "daemon/count/bpf/task-credit.h"
#include "lib/event/syntax.h"

#define CAUSE_HOTPLUG                                                                             \
	"a CPU came online, and the cgroup ran on it before its counters were open; missedNs is " \
	"an upper bound"
#define CAUSE_CLOSED "the cgroup ran on a CPU while the event was not open there"
#define CAUSE_NO_MEMORY "pmud ran out of memory"

static void free_rows(struct accumulator **rows, size_t count)
{
	for (size_t i = 0; rows && i < count; i++)
		free(rows[i]);
	free(rows);
}

void shared_meter_deinit(struct shared_meter *meter)
{
	free_rows(TAKE(meter->rows), meter->n_rows);
	free(TAKE(meter->counters));
	profile_unref(TAKE(meter->profile));
}

void shared_meter_remap(struct shared_meter *meter, const struct bpf_state *state)
{
	struct column_source sources[SYNTAX_EVENTS_MAX];

	columns_map(&state->columns, meter->profile, sources);
	for (size_t i = 0; i < meter->profile->events.count; i++)
		meter->counters[i].source = sources[i];
}

int shared_meter_set_profile(struct shared_meter *meter, struct profile *profile,
                             const struct bpf_state *state)
{
	const size_t n_events = profile->events.count;
	_cleanup_(shared_meter_deinit) struct shared_meter next = {
		.profile = profile_ref(profile),
		.counters = calloc(n_events, sizeof(*next.counters)),
		.rows = calloc(meter->n_rows + 1, sizeof(struct accumulator *)),
		.n_rows = meter->n_rows,
	};

	if (!next.counters || !next.rows)
		return -ENOMEM;
	for (size_t slot = 0; slot < meter->n_rows; slot++) {
		next.rows[slot] =
			meter->rows[slot] ? calloc(n_events, sizeof(struct accumulator)) : NULL;
		if (meter->rows[slot] && !next.rows[slot])
			return -ENOMEM;
	}

	for (size_t i = 0; meter->profile && i < n_events; i++) {
		const size_t old = event_list_find_counter(&meter->profile->events,
		                                           &profile->events.events[i]);

		if (old == SIZE_MAX)
			continue;
		next.counters[i] = meter->counters[old];
		for (size_t slot = 0; slot < meter->n_rows; slot++)
			if (next.rows[slot])
				next.rows[slot][i] = meter->rows[slot][old];
	}

	shared_meter_deinit(meter);
	meter->profile = TAKE(next.profile);
	meter->counters = TAKE(next.counters);
	meter->rows = TAKE(next.rows);
	shared_meter_remap(meter, state);
	return 0;
}

void shared_meter_begin(struct shared_meter *meter, const struct bpf_state *state,
                        uint64_t since_ns)
{
	for (size_t i = 0; i < meter->profile->events.count; i++) {
		struct shared_counter *counter = &meter->counters[i];

		if (counter->since_ns != 0 || counter->source.kind == SOURCE_NONE)
			continue;
		if (counter->source.kind == SOURCE_HOOK ||
		    bpf_state_column_open(state, counter->source.column))
			counter->since_ns = since_ns;
	}
}

static struct accumulator *row_for(struct shared_meter *meter, size_t slot)
{
	if (slot >= meter->n_rows) {
		struct accumulator **rows =
			reallocarray(meter->rows, slot + 1, sizeof(struct accumulator *));

		if (!rows)
			return NULL;
		meter->rows = rows;
		while (meter->n_rows <= slot)
			rows[meter->n_rows++] = NULL;
	}
	if (!meter->rows[slot])
		meter->rows[slot] =
			calloc(meter->profile->events.count, sizeof(struct accumulator));
	return meter->rows[slot];
}

void shared_meter_add_missed(struct shared_meter *meter, uint64_t lost_ns, const char *cause)
{
	for (size_t i = 0; lost_ns > 0 && i < meter->profile->events.count; i++) {
		if (meter->counters[i].since_ns == 0)
			continue;
		meter->counters[i].lost_ns += lost_ns;
		meter->counters[i].lost_cause = cause;
	}
}

int shared_meter_resume(struct shared_meter *meter, const struct resume_point *from,
                        struct cpus *cpus)
{
	const struct totals *totals = from->totals;
	const size_t n_events = meter->profile->events.count;

	for (size_t slot = 0; slot < meter->n_rows; slot++)
		free(TAKE(meter->rows[slot]));
	for (size_t i = 0; i < n_events; i++) {
		const struct raw_count *sum = &totals_row(totals, 0)[i];

		if (sum->since_ns == 0)
			continue;
		meter->counters[i].since_ns = sum->since_ns;
		meter->counters[i].lost_ns = sum->missed_ns;
		meter->counters[i].lost_cause = sum->missed_cause;
	}
	for (size_t row = 1; row < totals->n_rows; row++) {
		size_t slot = 0;

		if (cpus_slot_of(cpus, (uint32_t)totals->cpus[row], &slot) < 0 ||
		    !row_for(meter, slot))
			return -ENOMEM;
		for (size_t i = 0; i < n_events; i++)
			accumulator_resume(&meter->rows[slot][i], &totals_row(totals, row)[i]);
	}
	shared_meter_add_missed(meter, from->gap_ns, CAUSE_DOWNTIME);
	return 0;
}

static const char *gap_cause(const struct entry_difference *difference, size_t column)
{
	if (difference->row->paused >> column & 1)
		return CAUSE_HOLD;
	if (difference->maybe_dead || !difference->row->members[column].fault.cause)
		return CAUSE_HOTPLUG;
	return CAUSE_CLOSED;
}

/*
 * An event's times are its leader's: when a pinned group loses its counters, only the leader shows
 * a wait, and the other members' times just stop.
 */
static const uint64_t *times_of(const struct column_source *source,
                                const struct entry_difference *difference)
{
	const uint64_t *own = &difference->words[source->word];
	const uint64_t open = difference->row->live >> (source->column - source->rank);
	const size_t leader_rank = open != 0 ? (size_t)__builtin_ctzll(open) : source->rank;

	return leader_rank < source->rank ? own - (source->rank - leader_rank) * HOOK_TIMED_WORDS
	                                  : own;
}

void shared_meter_add(struct shared_meter *meter, const struct entry_difference *difference)
{
	const uint64_t elapsed_ns = difference->words[HOOK_WORD_ELAPSED_NS];
	struct accumulator *accumulators = row_for(meter, difference->slot);

	if (!accumulators) {
		shared_meter_add_missed(meter, elapsed_ns, CAUSE_NO_MEMORY);
		return;
	}

	for (size_t i = 0; i < meter->profile->events.count; i++) {
		const struct column_source *source = &meter->counters[i].source;
		const uint64_t *words = &difference->words[source->word];
		const bool live = source->kind == SOURCE_HOOK ||
		                  (difference->row->live >> source->column & 1);
		const struct task_credit credit =
			difference->tail ? task_credit_of(source, difference->tail,
		                                          meter->node->id == HOOK_ROOT_CGROUP_ID)
					 : (struct task_credit){};
		const uint64_t ran_ns = elapsed_ns + credit.run_ns;
		struct scaler_counts counts = { words[0] + credit.count, ran_ns, ran_ns };

		if (meter->counters[i].since_ns == 0 || source->kind == SOURCE_NONE ||
		    (source->kind != SOURCE_HOOK &&
		     difference->row->members[source->column].elsewhere))
			continue;
		if (source->kind == SOURCE_TIMED) {
			const uint64_t *times = times_of(source, difference);

			counts.enabled_ns = times[HOOK_TIMED_ENABLED_NS];
			counts.running_ns = counts.enabled_ns - times[HOOK_TIMED_WAITED_NS];
		}
		if (live) {
			accumulator_add(&accumulators[i], &counts, difference->now_ns);
			uncertainty_add(&accumulators[i].uncertainty, &credit.uncertainty);
		}
		if (!live || (difference->maybe_dead && source->kind != SOURCE_HOOK))
			accumulator_add_gap(&accumulators[i], ran_ns,
			                    gap_cause(difference, source->column));
	}
}

static void add_row(const struct shared_meter *meter, const struct accumulator *accumulators,
                    const struct bpf_state_row *row, bool online, struct raw_count *raw_counts)
{
	static const struct accumulator idle = {};

	for (size_t i = 0; i < meter->profile->events.count; i++) {
		const struct pmud_event *event = &meter->profile->events.events[i];
		const struct column_source *source = &meter->counters[i].source;
		const struct counter_fault *fault = &row->flush_fault;
		struct counter_fault unusable;

		if (source->kind == SOURCE_NONE) {
			unusable = (struct counter_fault){ .cause = columns_why_not(event) };
			fault = &unusable;
		} else if (source->kind != SOURCE_HOOK &&
		           row->members[source->column].fault.cause) {
			fault = &row->members[source->column].fault;
		}
		raw_count_add_accumulator(&raw_counts[i], accumulators ? &accumulators[i] : &idle,
		                          meter->counters[i].since_ns, fault, online);
	}
}

void shared_meter_totals(const struct shared_meter *meter, const struct bpf_state *state,
                         bool per_cpu, struct totals *ret)
{
	const struct bpf_state_row *last = NULL;

	for (size_t slot = 0; slot < state->n_rows; slot++) {
		const struct accumulator *accumulators =
			slot < meter->n_rows ? meter->rows[slot] : NULL;
		const struct cpu *cpu = &state->host->cpus->slots[slot];
		const struct bpf_state_row *row = &state->rows[slot];

		if (!accumulators && !cpu->online)
			continue;
		if (per_cpu)
			add_row(meter, accumulators, row, cpu->online,
			        totals_add_row(ret, (int32_t)cpu->id));

		/*
		 * On a large host most rows are idle, and add nothing that the one before did not.
		 */
		if (accumulators || !last || row->live != last->live || row->flush_fault.cause)
			add_row(meter, accumulators, row, cpu->online, totals_row(ret, 0));
		last = cpu->online ? row : NULL;
	}

	for (size_t i = 0; i < meter->profile->events.count; i++) {
		const struct shared_counter *counter = &meter->counters[i];

		for (size_t row = 0; counter->lost_ns > 0 && row < ret->n_rows; row++) {
			struct raw_count *raw = &totals_row(ret, row)[i];

			raw->missed_ns += counter->lost_ns;
			if (!raw->missed_cause)
				raw->missed_cause = counter->lost_cause;
		}
	}
}
