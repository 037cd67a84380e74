/*
 * The shared back end's meter. It has no descriptors: each drain adds to it what its cgroup and
 * that cgroup's descendants have counted.
 */
#pragma once

#include "daemon/count/bpf/bpf-state.h"
#include "daemon/host/cgroup-table.h"

/* What the shared back end keeps in each node of its cgroup table. */
struct shared_cgroup {
	struct cgroup_node node;
	LIST_HEAD(, shared_meter) meters;
	struct entry_snapshot *snapshots;
};

static inline struct shared_cgroup *shared_cgroup_of(const struct cgroup_node *node)
{
	return (struct shared_cgroup *)node;
}

struct shared_counter {
	struct column_source source;
	/*
	 * CLOCK_REALTIME. 0 until the event is open somewhere; differences are ignored until then.
	 */
	uint64_t since_ns;
	/* Time that is missing on no CPU in particular, and the last cause of that. */
	uint64_t lost_ns;
	const char *lost_cause;
};

struct shared_meter {
	struct meter meter;
	struct cgroup_node *node;
	LIST_ENTRY(shared_meter) link;
	struct profile *profile;
	struct shared_counter *counters;
	/* By CPU slot: an accumulator for each event, or NULL if the cgroup has never run there. */
	struct accumulator **rows;
	size_t n_rows;
};

/* What one cgroup has done on one CPU since the last drain. */
struct entry_difference {
	size_t slot;
	const uint64_t *words;
	/* The growth of the entry's tail. NULL unless a hidden switch has affected the cgroup. */
	const uint64_t *tail;
	const struct bpf_state_row *row;
	/* The CPU may have run with dead events for some of that time. */
	bool maybe_dead;
	uint64_t now_ns;
};

/*
 * This also works on a meter that has no profile yet. No new counter begins until
 * shared_meter_begin().
 */
int shared_meter_set_profile(struct shared_meter *meter, struct profile *profile,
                             const struct bpf_state *state);
void shared_meter_deinit(struct shared_meter *meter);

/* Finds each event's column again, after the hook has been replaced. */
void shared_meter_remap(struct shared_meter *meter, const struct bpf_state *state);

/* Begins each counter that has not begun, and whose event is open. */
void shared_meter_begin(struct shared_meter *meter, const struct bpf_state *state,
                        uint64_t since_ns);

int shared_meter_resume(struct shared_meter *meter, const struct resume_point *from,
                        struct cpus *cpus);

/* Has the processor fetch what shared_meter_add() will touch for that CPU. */
static inline void shared_meter_prefetch(const struct shared_meter *meter, size_t slot)
{
	const char *row = slot < meter->n_rows ? (const char *)meter->rows[slot] : NULL;

	__builtin_prefetch(meter->counters);
	for (size_t i = 0; row && i < meter->profile->events.count * sizeof(struct accumulator);
	     i += 64)
		__builtin_prefetch(row + i, 1);
}

void shared_meter_add(struct shared_meter *meter, const struct entry_difference *difference);
void shared_meter_add_missed(struct shared_meter *meter, uint64_t lost_ns, const char *cause);

void shared_meter_totals(const struct shared_meter *meter, const struct bpf_state *state,
                         bool per_cpu, struct totals *ret);
