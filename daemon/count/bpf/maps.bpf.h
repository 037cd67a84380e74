/*
 * The maps, and the types that are in them. A kernel address that is kept here may be stale, so it
 * is only compared, or read with bpf_probe_read_kernel(). The maps' names must not change, since
 * the daemon stores their descriptors with systemd under those names.
 */
#pragma once

#include "daemon/count/bpf/layout.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

/*
 * For a rare path. The verifier checks a global function once, and not at each call, but it then
 * assumes that any pointer argument may be NULL.
 */
#define VERIFIED_ONCE __noinline

const volatile struct hook_columns columns SEC(".rodata.columns");

struct cgroup_ref {
	__u64 id;
	/* Of its struct cgroup, which may have been freed. 0 if it is not known. */
	__u64 address;
};

/* What the kernel has accounted to a task so far, or a difference of that. */
struct task_usage {
	/* Times that it has left a CPU. */
	__u64 switches;
	__u64 run_ns;
	__u32 minor_faults;
	__u32 major_faults;
	__u64 migrations;
};

/* A task's usage as far as it has been attributed or credited, and its cgroup at that point. */
struct task_record {
	/* Of its struct task_struct. */
	__u64 address;
	__u64 cgroup_id;
	__s32 pid;
	__u32 freed;
	struct task_usage usage;
	/* Covers the other members, since two CPUs can write one slot at once. */
	__u64 checksum;
};

_Static_assert(sizeof(struct task_record) == HOOK_TASK_RECORD_SIZE, "the daemon sizes by it");

/* A task at one moment. */
struct task_view {
	__u64 address;
	__s32 pid;
	struct cgroup_ref cgroup;
	struct task_usage usage;
};

/* One of the two cgroups that are known to have run on either side of a hidden switch. */
struct switch_side {
	struct cgroup_ref cgroup;
	struct task_usage used;
	/* Whether used is known, and whether it all lies after the last attribution. */
	bool known;
	bool recent;
};

/*
 * A process as it was when another process moved it to a new cgroup, which may have been while it
 * ran.
 */
struct task_move {
	/* Its first thread, in the new cgroup. */
	struct task_view task;
	__u64 time_ns;
};

#define MOVE_SLOTS 64

struct cpu_state {
	/* As in struct hook_cpu. */
	__u64 since_ns;
	__u64 surveyed;
	/*
	 * The task that was last seen to get the CPU, as it was then or at the last attribution.
	 * Its cgroup is called the owner of the counters. The owner's ID is 0 while the hook is
	 * stopped, and until the CPU first switches.
	 */
	struct task_view tracked;
	__u32 stopped;
	/*
	 * Since the last attribution: the owner's switches and run-delay, and the usage of the
	 * tasks that left.
	 */
	__u64 switches;
	__u64 delay_ns;
	struct task_usage pending;
	/* A bit for each column that is read, and for each of those that is a top-down field. */
	__u64 live;
	__u64 fields;
	/* The idle tasks all have the ID 0, so their records are here. */
	struct task_record idle;
	/*
	 * Scratch space for repair_hidden_switch() and its helpers, for which BPF's stack of 512
	 * bytes has no room.
	 */
	struct task_view current;
	struct task_view left;
	struct switch_side former;
	struct switch_side running;
	struct bpf_perf_event_value last[HOOK_COLUMNS_MAX];
};

_Static_assert(sizeof(struct cpu_state) <= HOOK_CPU_STATE_SIZE, "the daemon indexes by it");

/* The daemon sets the sizes that are missing from the maps below. */

/* By CPU. It is not a per-CPU map, so that the survey and the daemon can read every CPU's. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, HOOK_CPU_STATE_SIZE);
} states SEC(".maps");

/* By CPU, then column. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(map_flags, BPF_F_PRESERVE_ELEMS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} events SEC(".maps");

/*
 * The counts of each cgroup on each CPU: see layout.h and accounts.h. It is not a per-CPU map,
 * which would take memory for every CPU that a cgroup never runs on.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
} accounts SEC(".maps");

/* An entry's slot in accounts, by its key. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(__u32));
} slots SEC(".maps");

/* The slots that the daemon has emptied and given back. */
struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(value_size, sizeof(__u32));
} free_slots SEC(".maps");

/* By the low bits of the thread's ID. A task takes the slot from any other that has it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct task_record));
} tasks SEC(".maps");

/* A bit for each slot of tasks, in 64-bit words: its task may be alive and outside the root cgroup.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u64));
} marks SEC(".maps");

/* By the low bits of the process's ID. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MOVE_SLOTS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct task_move));
} moves SEC(".maps");

/*
 * Receives the counts when the accounts map has no room for an entry, so that they do not go to the
 * next cgroup.
 */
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

/* Carries struct hook_notification to the daemon. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, HOOK_RINGBUF_SIZE);
} notices SEC(".maps");

static __always_inline struct cpu_state *own_state(void)
{
	const __u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&states, &cpu);
}

static __always_inline void *only_value(void *map)
{
	const __u32 zero = 0;

	return bpf_map_lookup_elem(map, &zero);
}
