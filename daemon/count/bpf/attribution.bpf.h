/*
 * Attribution: reading a CPU's counters, and adding what they have gained since the last
 * attribution to a cgroup's entry in the accounts map.
 */
#pragma once

#include "daemon/count/bpf/event-times.bpf.h"
#include "daemon/count/bpf/maps.bpf.h"

/* Fractions are fixed-point numbers, in which 1 << SHARE_BITS stands for 1. */
#define SHARE_BITS 16

/* A part of the timed columns' gains that goes to another entry than the rest. */
struct timed_share {
	__u64 *entry;
	__u64 fraction;
};

/* For the common path: cheap to run, but the verifier searches the kernel's types for each use. */
static __always_inline struct cgroup_ref cgroup_of_directly(const struct task_struct *task)
{
	const struct cgroup *cgroup = task->cgroups->dfl_cgrp;

	return (struct cgroup_ref){ cgroup->kn->id, (__u64)cgroup };
}

static __always_inline struct cgroup_ref cgroup_of(const struct task_struct *task)
{
	const struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

	return (struct cgroup_ref){ BPF_CORE_READ(cgroup, kn, id), (__u64)cgroup };
}

static __always_inline __u64 *tail_of(__u64 *entry)
{
	return &entry[HOOK_WORD_COLUMNS + columns.n_plain + columns.n_timed * HOOK_TIMED_WORDS];
}

static __always_inline void record_ancestors(__u64 *entry, const struct cgroup_ref *owner)
{
	const struct cgroup *cgroup = kernel_pointer(owner->address);

	if (BPF_CORE_READ(cgroup, kn, id) != owner->id)
		return;
	for (__u32 i = 0; i < HOOK_ANCESTORS; i++) {
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);

		const __u64 distance = owner->id - BPF_CORE_READ(cgroup, kn, id);

		if (!cgroup || distance >> 32 != 0)
			return;
		tail_of(entry)[HOOK_TAIL_ANCESTORS + i / 2] |= distance << (i % 2 * 32);
	}
}

/* An empty entry, or NULL if the map is full. */
static __always_inline __u64 *take_slot(struct hook_losses *lost, __u32 *slot)
{
	if (bpf_map_pop_elem(&free_slots, slot) != 0) {
		const __u64 unused = __sync_fetch_and_add(&lost->slots_used, 1);

		if (unused >> 32 != 0)
			return NULL;
		*slot = (__u32)unused;
	}
	return bpf_map_lookup_elem(&accounts, slot);
}

static __noinline __u64 *make_entry(const struct cgroup_ref *owner, __u64 key, __u64 elapsed_ns)
{
	struct hook_losses *lost = only_value(&losses);
	__u32 slot = 0;

	if (!lost)
		return NULL;

	__u64 *entry = take_slot(lost, &slot);

	if (!entry) {
		__sync_fetch_and_add(&lost->elapsed_ns[HOOK_LOSS_BUCKET(owner->id)], elapsed_ns);
		__sync_fetch_and_add(&lost->map_full, 1);
		return only_value(&discard);
	}
	entry[HOOK_WORD_CREATED_NS] = bpf_ktime_get_ns();
	record_ancestors(entry, owner);
	tail_of(entry)[HOOK_TAIL_WORDS] = key;

	/* If this fails, the entry is used only this once, and the daemon drains it all the same.
	 */
	bpf_map_update_elem(&slots, &key, &slot, BPF_ANY);

	const __u64 number = __sync_fetch_and_add(&lost->entries_made, 1);

	lost->made[number % HOOK_MADE_LOG_SIZE] = HOOK_MADE(number, slot);
	return entry;
}

/* The entry for this CPU. If there is no room for it, elapsed_ns counts as lost. */
static __always_inline __u64 *entry_for(const struct cgroup_ref *owner, __u64 elapsed_ns)
{
	const __u64 key = owner->id << HOOK_CPU_BITS | bpf_get_smp_processor_id();
	const __u32 *slot = bpf_map_lookup_elem(&slots, &key);
	__u64 *entry = slot ? bpf_map_lookup_elem(&accounts, slot) : NULL;

	/* The hash table reuses an element at once, so the slot may be another key's by now. */
	if (entry && tail_of(entry)[HOOK_TAIL_WORDS] == key)
		return entry;
	return make_entry(owner, key, elapsed_ns);
}

static __always_inline __u32 event_index(__u32 cpu, __u32 column)
{
	return cpu * (columns.n_plain + columns.n_timed) + column;
}

/* Returns what the count has gained. Unlike read_timed(), this does not read a clock. */
static __always_inline __u64 read_plain(struct cpu_state *state, __u32 cpu, __u32 column)
{
	const __s64 count = (__s64)bpf_perf_event_read(&events, event_index(cpu, column));
	const __u64 last = state->last[column].counter;

	if (count < 0)
		return 0;
	state->last[column].counter = (__u64)count;
	return (__u64)count - last;
}

/* Leaves gained alone if the event cannot be read. */
static __always_inline void read_timed(struct cpu_state *state, __u32 cpu, __u32 column,
                                       __u64 elapsed_ns, struct bpf_perf_event_value *gained)
{
	struct bpf_perf_event_value *last = &state->last[column];
	struct bpf_perf_event_value now;

	if (state->fields >> column & 1) {
		read_field(event_index(cpu, column), last, gained);
	} else if (columns.lacks_read_value) {
		event_read_times(event_index(cpu, column), elapsed_ns, last, gained);
	} else if (bpf_perf_event_read_value(&events, event_index(cpu, column), &now,
	                                     sizeof(now)) == 0) {
		gained->counter = now.counter - last->counter;
		gained->enabled = now.enabled - last->enabled;
		gained->running = now.running - last->running;
		*last = now;
	}
}

/* Reads a newly opened event, to get the value from which it is counted. */
static __always_inline void begin_column(struct cpu_state *state, __u32 cpu, __u32 column)
{
	struct bpf_perf_event_value ignored;

	state->last[column] = (struct bpf_perf_event_value){};
	if (column < columns.n_plain)
		read_plain(state, cpu, column);
	else
		read_timed(state, cpu, column, 0, &ignored);
}

static __always_inline void add_timed(__u64 *entry, __u32 column, __u64 raw, __u64 enabled_ns,
                                      __u64 waited_ns)
{
	__u64 *words = &entry[HOOK_WORD_COLUMNS + columns.n_plain +
	                      (column - columns.n_plain) * HOOK_TIMED_WORDS];

	words[HOOK_TIMED_RAW] += raw;
	words[HOOK_TIMED_ENABLED_NS] += enabled_ns;
	words[HOOK_TIMED_WAITED_NS] += waited_ns;
}

static __always_inline void attribute_timed(struct cpu_state *state, __u32 cpu, __u32 column,
                                            __u64 elapsed_ns, __u64 *entry,
                                            const struct timed_share *share)
{
	/*
	 * A pinned event that has lost its counter cannot be read. All the time counts as a wait.
	 */
	struct bpf_perf_event_value gained = { .enabled = elapsed_ns };

	read_timed(state, cpu, column, elapsed_ns, &gained);

	const __u64 waited_ns = gained.enabled - gained.running;
	const __u64 fraction = share ? share->fraction : 0;
	const __u64 shared_raw = gained.counter * fraction >> SHARE_BITS;
	const __u64 shared_enabled_ns = gained.enabled * fraction >> SHARE_BITS;
	const __u64 shared_waited_ns = waited_ns * fraction >> SHARE_BITS;

	if (share)
		add_timed(share->entry, column, shared_raw, shared_enabled_ns, shared_waited_ns);
	add_timed(entry, column, gained.counter - shared_raw, gained.enabled - shared_enabled_ns,
	          waited_ns - shared_waited_ns);
}

/* Attributes the owner's switches, and how long its tasks waited for them. */
static __always_inline void attribute_switches(const struct cpu_state *state, __u64 *entry)
{
	entry[HOOK_WORD_SWITCHES] += state->switches;
	tail_of(entry)[HOOK_TAIL_RUN_DELAY_NS] += state->delay_ns;
}

/* Attributes everything since the last attribution, except the switches. share may be NULL. */
static __always_inline void attribute_counters(struct cpu_state *state, __u64 *entry, __u64 now_ns,
                                               const struct timed_share *share)
{
	const __u32 cpu = bpf_get_smp_processor_id();
	const __u64 elapsed_ns = now_ns - state->since_ns;

	for (__u32 i = 0; i < columns.n_plain && i < HOOK_COLUMNS_MAX; i++)
		if (state->live >> i & 1)
			entry[HOOK_WORD_COLUMNS + i] += read_plain(state, cpu, i);
	for (__u32 i = columns.n_plain;
	     i < columns.n_plain + columns.n_timed && i < HOOK_COLUMNS_MAX; i++)
		if (state->live >> i & 1)
			attribute_timed(state, cpu, i, elapsed_ns, entry, share);

	/* Last, since the daemon uses this word to detect that the entry has changed. */
	entry[HOOK_WORD_ELAPSED_NS] += elapsed_ns;
	state->switches = 0;
	state->delay_ns = 0;
	state->pending = (struct task_usage){};
	state->since_ns = now_ns;
}

/*
 * Attributes everything since the last attribution. The counts go to the owner, which is the
 * tracked task's cgroup (see struct cpu_state). switched is true if another cgroup runs next.
 */
static __always_inline void attribute_to_owner(struct cpu_state *state, bool switched)
{
	const __u64 now_ns = bpf_ktime_get_ns();
	__u64 *entry = entry_for(&state->tracked.cgroup, now_ns - state->since_ns);

	if (!entry)
		return;
	attribute_switches(state, entry);
	entry[HOOK_WORD_CGROUP_SWITCHES] += switched;
	attribute_counters(state, entry, now_ns, NULL);
}
