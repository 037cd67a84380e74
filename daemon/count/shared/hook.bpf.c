/*
 * Books each CPU's counters to the cgroup that has been running, whenever that changes.
 *
 * Every program here runs with interrupts or preemption off and touches only its own CPU's state
 * and entries, so none needs a lock.
 */
#include "event-times.bpf.h"
#include "kernel-types.bpf.h"
#include "layout.h"

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

/* The kernel offers bpf_perf_event_read_value() and its structs only to programs that say this. */
char LICENSE[] SEC("license") = "GPL";

const volatile struct hook_columns columns SEC(".rodata.columns");

struct cpu_state {
	/* The cgroup that is running. 0 while stopped, and on a CPU that has yet to switch. */
	__u64 owner;
	__s32 pid;
	__u32 stopped;
	__u64 live;
	__u64 since_ns;
	__u64 switches;
	struct bpf_perf_event_value last[HOOK_COLUMNS_MAX];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct cpu_state));
} states SEC(".maps");

/* The daemon sets the sizes that are missing from the next three. */

/* By CPU, then column. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(map_flags, BPF_F_PRESERVE_ELEMS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} events SEC(".maps");

/* Not a per-CPU map, which would pay for every CPU that a cgroup never runs on. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(key_size, sizeof(__u64));
} accounts SEC(".maps");

/* Stands in for an entry that finds no room, so that the counters are still read past it. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
} discard SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct hook_losses));
} losses SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, HOOK_NOTICE_RING_SIZE);
} notices SEC(".maps");

static const __u64 empty_entry[HOOK_WORDS_MAX];

static __always_inline void *only_value(void *map)
{
	const __u32 zero = 0;

	return bpf_map_lookup_elem(map, &zero);
}

static __always_inline __u64 cgroup_of(const struct task_struct *task)
{
	return task->cgroups->dfl_cgrp->kn->id;
}

static __always_inline __u64 *entry_for(__u64 id, __u32 cpu, __u64 now_ns, __u64 elapsed_ns)
{
	const __u64 key = id << HOOK_CPU_BITS | cpu;
	__u64 *entry = bpf_map_lookup_elem(&accounts, &key);

	if (entry)
		return entry;
	bpf_map_update_elem(&accounts, &key, empty_entry, BPF_NOEXIST);
	entry = bpf_map_lookup_elem(&accounts, &key);

	struct hook_losses *lost = only_value(&losses);

	if (!lost)
		return entry;
	if (entry) {
		entry[HOOK_WORD_CREATED_NS] = now_ns;
		__sync_fetch_and_add(&lost->entries_made, 1);
		return entry;
	}
	__sync_fetch_and_add(&lost->elapsed_ns[HOOK_LOSS_BUCKET(id)], elapsed_ns);
	__sync_fetch_and_add(&lost->bookings, 1);
	return only_value(&discard);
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

	if (columns.lacks_read_value) {
		event_read_times(&events, event_index(cpu, column), elapsed_ns, last, gained);
	} else if (bpf_perf_event_read_value(&events, event_index(cpu, column), &now,
	                                     sizeof(now)) == 0) {
		gained->counter = now.counter - last->counter;
		gained->enabled = now.enabled - last->enabled;
		gained->running = now.running - last->running;
		*last = now;
	}
}

/* Takes the reading from which a newly opened event is counted. */
static __always_inline void begin_column(struct cpu_state *state, __u32 cpu, __u32 column)
{
	struct bpf_perf_event_value ignored;

	state->last[column] = (struct bpf_perf_event_value){};
	if (column < columns.n_plain)
		read_plain(state, cpu, column);
	else
		read_timed(state, cpu, column, 0, &ignored);
}

static __always_inline void book_timed(struct cpu_state *state, __u32 cpu, __u32 column,
                                       __u64 elapsed_ns, __u64 *words)
{
	/* A pinned event that has lost its counter cannot be read. It waits for good. */
	struct bpf_perf_event_value gained = { .enabled = elapsed_ns };

	read_timed(state, cpu, column, elapsed_ns, &gained);
	words[HOOK_TIMED_RAW] += gained.counter;
	words[HOOK_TIMED_ENABLED_NS] += gained.enabled;
	words[HOOK_TIMED_WAITED_NS] += gained.enabled - gained.running;
}

static __always_inline void book(struct cpu_state *state, __u64 next_owner, bool switched)
{
	const __u32 cpu = bpf_get_smp_processor_id();
	const __u64 now_ns = bpf_ktime_get_ns();
	const __u64 elapsed_ns = now_ns - state->since_ns;
	__u64 *entry = entry_for(state->owner, cpu, now_ns, elapsed_ns);

	if (!entry)
		return;

	for (__u32 i = 0; i < columns.n_plain && i < HOOK_COLUMNS_MAX; i++)
		if (state->live >> i & 1)
			entry[HOOK_WORD_COLUMNS + i] += read_plain(state, cpu, i);
	for (__u32 i = columns.n_plain;
	     i < columns.n_plain + columns.n_timed && i < HOOK_COLUMNS_MAX; i++)
		if (state->live >> i & 1)
			book_timed(state, cpu, i, elapsed_ns,
			           &entry[HOOK_WORD_COLUMNS + columns.n_plain +
			                  (i - columns.n_plain) * HOOK_TIMED_WORDS]);

	entry[HOOK_WORD_SWITCHES] += state->switches;
	entry[HOOK_WORD_CGROUP_SWITCHES] += switched;
	entry[HOOK_WORD_ELAPSED_NS] += elapsed_ns;
	state->switches = 0;
	state->since_ns = now_ns;
	state->owner = next_owner;
}

/*
 * The kernel does not promise to run the hook at every switch. If another task is running than the
 * one that was last switched to, it has skipped one, and the time since is best booked to this
 * task.
 */
static __always_inline void note_running(struct cpu_state *state, const struct task_struct *task)
{
	if (state->pid != task->pid)
		state->owner = cgroup_of(task);
	state->pid = task->pid;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *previous, struct task_struct *next)
{
	struct cpu_state *state = only_value(&states);
	const __u64 next_owner = cgroup_of(next);

	if (!state || state->stopped)
		return 0;
	if (state->owner == 0) {
		state->owner = next_owner;
		state->pid = next->pid;
		state->since_ns = bpf_ktime_get_ns();
		return 0;
	}
	state->switches++;
	note_running(state, previous);
	state->pid = next->pid;
	if (state->owner != next_owner)
		book(state, next_owner, true);
	return 0;
}

/* Only on its own CPU can an entry be compared and deleted with no booking in between. */
static __always_inline int evict(__u64 key, __u64 elapsed_ns)
{
	const __u64 *entry = bpf_map_lookup_elem(&accounts, &key);

	return !entry || (entry[HOOK_WORD_ELAPSED_NS] == elapsed_ns &&
	                  bpf_map_delete_elem(&accounts, &key) == 0);
}

/* Never attached: the daemon runs it on each CPU in turn. Returns whether it was stopped. */
SEC("raw_tp")
int flush(struct hook_flush *arguments)
{
	struct cpu_state *state = only_value(&states);
	const struct task_struct *current = bpf_get_current_task_btf();
	const __u64 owner = cgroup_of(current);

	if (!state)
		return 0;
	if (arguments->mode == HOOK_EVICT)
		return evict(arguments->key, arguments->elapsed_ns);

	const int was_stopped = state->stopped != 0;

	if (state->owner != 0) {
		note_running(state, current);
		book(state, owner, false);
	}
	if (arguments->mode == HOOK_STOP) {
		state->owner = 0;
		state->stopped = true;
	}
	if (arguments->mode != HOOK_RUN)
		return was_stopped;

	const __u64 live = arguments->live;
	const __u64 fresh = state->owner == 0 ? live : live & ~state->live;

	for (__u32 i = 0; i < columns.n_plain + columns.n_timed && i < HOOK_COLUMNS_MAX; i++)
		if (fresh >> i & 1)
			begin_column(state, bpf_get_smp_processor_id(), i);
	if (state->owner == 0)
		state->since_ns = bpf_ktime_get_ns();
	state->live = live;
	state->owner = owner;
	state->pid = current->pid;
	state->stopped = false;
	return was_stopped;
}

static __always_inline bool is_v2(const struct cgroup *cgroup)
{
	return cgroup->root->hierarchy_id == 0;
}

static __always_inline void notify(__u64 kind, const struct cgroup *cgroup)
{
	struct hook_notice notice = { .kind = kind,
		                      .id = cgroup->kn->id,
		                      .time_ns = bpf_ktime_get_ns() };
	__u64 size = offsetof(struct hook_notice, name);

	if (kind == HOOK_NOTICE_MADE) {
		const long length = bpf_probe_read_kernel_str(notice.name, sizeof(notice.name),
		                                              BPF_CORE_READ(cgroup, kn, name));

		notice.parent_id = cgroup->self.parent->cgroup->kn->id;
		if (length > 0)
			size += (__u64)length;

		/* The verifier of Linux 6.1 must see the bound on the value that is passed. */
		barrier_var(size);
		if (size > sizeof(notice))
			size = sizeof(notice);
	}

	/* Cgroups that come and go can wait for the next reading, unless the ring is filling. */
	const bool urgent =
		kind == HOOK_NOTICE_MOVED ||
		bpf_ringbuf_query(&notices, BPF_RB_AVAIL_DATA) > HOOK_NOTICE_RING_SIZE / 4;

	if (bpf_ringbuf_output(&notices, &notice, size,
	                       urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0 ||
	    kind == HOOK_NOTICE_MOVED)
		return;

	struct hook_losses *lost = only_value(&losses);

	if (lost)
		__sync_fetch_and_add(&lost->notices, 1);
}

SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(on_mkdir, struct cgroup *cgroup)
{
	if (is_v2(cgroup))
		notify(HOOK_NOTICE_MADE, cgroup);
	return 0;
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(on_rmdir, struct cgroup *cgroup)
{
	if (is_v2(cgroup))
		notify(HOOK_NOTICE_REMOVED, cgroup);
	return 0;
}

/* A task that moves itself changes the owner without a switch. Others' CPUs need a flush. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_move, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
	const struct task_struct *current = bpf_get_current_task_btf();
	struct cpu_state *state = only_value(&states);

	if (!state || !is_v2(cgroup))
		return 0;
	if (state->owner != 0 && state->owner != cgroup_of(current)) {
		/* After a skipped switch, the cgroup that the task has just left is not known. */
		state->pid = current->pid;
		book(state, cgroup_of(current), false);
	}
	if (task != current || task->signal->nr_threads > 1)
		notify(HOOK_NOTICE_MOVED, cgroup);
	return 0;
}
