/*
 * The shared back end's meter. It has no descriptors: each drain adds to it what its cgroup and
 * that cgroup's descendants have counted.
 *
 * Everything is added twice: to a sum over the CPUs, and to the CPU's row. The sums never depend on
 * the rows, which may be given up. meter-add.c adds, and meter-totals.c reads.
 */
#pragma once

#include "daemon/count/bpf/bpf-state.h"
#include "daemon/count/bpf/cpu-rows.h"
#include "daemon/host/cgroup-table.h"

/* What the shared back end keeps in each node of its cgroup table. */
struct shared_cgroup {
	struct cgroup_node node;
	LIST_HEAD(, shared_meter) meters;
	/* One more than the slot of its first entry (see snapshots.h), or 0. */
	uint32_t entries;
	/* The numbers of the last flushes that were for it, and that left out a CPU that it was on.
	 */
	uint64_t selected_in;
	uint64_t unflushed_in;
};

static inline struct shared_cgroup *shared_cgroup_of(const struct cgroup_node *node)
{
	return (struct shared_cgroup *)node;
}

/* The part of a sum that was multiplexed, or is missing or uncertain. Most sums have none. */
struct inexact_sum {
	struct accumulator accumulator;
	/* Time that is missing on no CPU in particular, and the last cause of that. */
	uint64_t lost_ns;
	const char *lost_cause;
	/* One more than the slot of the last CPU on which the cgroup found the event starved, or 0.
	 */
	size_t starved_slot;
};

struct shared_counter {
	struct column_source source;
	/*
	 * CLOCK_REALTIME. 0 until the event is open somewhere; differences are ignored until then.
	 */
	uint64_t since_ns;
	/* What was counted on CPUs on which the event did not have to wait, and in how much time.
	 */
	uint64_t count;
	uint64_t counted_ns;
	struct inexact_sum *inexact;
};

struct shared_meter {
	struct meter meter;
	struct shared_counter *counters;
	struct profile *profile;
	struct cpu_rows rows;
	struct cgroup_node *node;
	LIST_ENTRY(shared_meter) link;
	/* Time that is missing from every sum, because there was no memory to say more. */
	uint64_t no_memory_ns;
};

/* What one cgroup has done on one CPU since the last drain. */
struct entry_difference {
	size_t slot;
	const uint64_t *words;
	/* The growth of the entry's tail. NULL unless a hidden switch has affected the cgroup. */
	const uint64_t *tail;
	const struct bpf_state_row *row;
	/* Idle time that is not in words, since the clocks were given it earlier. */
	uint64_t ahead_ns;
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

/* The counter's inexact part, which is made if need be. NULL without memory. */
struct inexact_sum *shared_counter_inexact(struct shared_counter *counter);

void shared_meter_add(struct shared_meter *meter, const struct entry_difference *difference);
void shared_meter_add_missed(struct shared_meter *meter, uint64_t lost_ns, const char *cause);

/* fault, which may be NULL, applies to every sum that has no other. */
void shared_meter_totals(const struct shared_meter *meter, const struct bpf_state *state,
                         const struct counter_fault *fault, bool per_cpu, struct totals *ret);

/* See exact_sums() in backend.h. */
bool shared_meter_exact_sums(const struct shared_meter *meter, const struct bpf_state *state,
                             struct counter_value *ret);
