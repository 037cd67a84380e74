/* One profile in one cgroup, fed with the differences of that cgroup and its descendants. */
#pragma once

#include "daemon/count/bpf/bpf-state.h"
#include "daemon/count/bpf/cgroup-table.h"

struct shared_counter {
	struct source source;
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
	struct node *node;
	LIST_ENTRY(shared_meter) link;
	struct profile *profile;
	struct shared_counter *counters;
	/* By CPU slot: a history for each event, or NULL if the cgroup has never run there. */
	struct history **rows;
	size_t n_rows;
};

/* What one cgroup has done on one CPU since the last drain. */
struct difference {
	size_t slot;
	const uint64_t *words;
	/* Of the entry's tail. NULL unless a hidden switch has touched the cgroup. */
	const uint64_t *tail;
	const struct rig_row *row;
	/* The CPU may have run with dead events for some of that time. */
	bool suspect;
	uint64_t now_ns;
};

/* Also for a meter that has no profile yet. No new counter begins until shared_meter_begin(). */
int shared_meter_set_profile(struct shared_meter *meter, struct profile *profile,
                             const struct rig *rig);
void shared_meter_deinit(struct shared_meter *meter);

/* For when the rig has been replaced. */
void shared_meter_remap(struct shared_meter *meter, const struct rig *rig);

/* Begins each counter that has not begun, and whose event is open. */
void shared_meter_begin(struct shared_meter *meter, const struct rig *rig, uint64_t since_ns);

int shared_meter_resume(struct shared_meter *meter, const struct resume_point *from,
                        struct cpus *cpus);

/* Has the processor fetch what shared_meter_add() will touch for that CPU. */
static inline void shared_meter_prefetch(const struct shared_meter *meter, size_t slot)
{
	const char *row = slot < meter->n_rows ? (const char *)meter->rows[slot] : NULL;

	__builtin_prefetch(meter->counters);
	for (size_t i = 0; row && i < meter->profile->events.count * sizeof(struct history);
	     i += 64)
		__builtin_prefetch(row + i, 1);
}

void shared_meter_add(struct shared_meter *meter, const struct difference *difference);
void shared_meter_lose(struct shared_meter *meter, uint64_t lost_ns, const char *cause);

void shared_meter_totals(const struct shared_meter *meter, const struct rig *rig, bool per_cpu,
                         struct totals *ret);
