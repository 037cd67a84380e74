/* The maps that record waits, and the types in them. Most have one slot if n_waits is 0. */
#pragma once

#include "daemon/count/bpf/maps.bpf.h"
#include "lib/sample/wait-rules.h"

#define RUN_LOG_SIZE 128
#define THROTTLE_SLOTS 128
#define FUTEX_WAITERS_KEPT 8

/* How many slots of the waits map a pair may be in. */
#define WAIT_PROBES 8

/* What is kept of a task between its switches. It has the index of the task's record. */
struct waiter {
	__s32 pid;
	/* While it sleeps for one of these reasons, an enum hook_wait_kind. Otherwise 0. */
	__u8 blocked_on;
	/* Counts its reads down from its last stall on a refault: see follow_thrashing(). */
	__u8 reads_left : 7;
	__u8 is_thrashing : 1;
	/* The low bits of its count of switches when it went to sleep. */
	__u16 switches;
	/* CLOCK_MONOTONIC: how far that sleep has been recorded. */
	__u64 blocked_ns;
	/* CLOCK_MONOTONIC: when it was last woken by input. */
	__u64 input_ns;
	/* CLOCK_MONOTONIC: until when it counts as one that waits for the others of its pool. */
	__u64 contends_until_ns;
	/* The kernel's run_delay of the task, as far as it has been attributed. */
	__u64 delay_ns;
};

/* Who had a CPU, oldest first. Each run lasts from the end of the one before. */
struct run_log {
	__u64 count;
	struct run {
		__u64 cause;
		__u64 end_ns;
	} runs[RUN_LOG_SIZE];
};

/* A cgroup's run queue on one CPU, which has been throttled at some time. */
struct throttle {
	__u64 address;
	/* The kernel's sum of that time, and when a task first got the CPU after it last grew. */
	__u64 total_ns;
	__u64 released_ns;
};

/*
 * One CPU. It is written only under the lock of that CPU's run queue, or by the CPU itself with
 * interrupts off. Times are by the run queue's clock.
 */
struct cpu_waits {
	/* The task that was last seen to get the CPU, and what waiting for it counts as. */
	__u64 running;
	__u64 running_cause;
	__u64 switched_ns;
	__u64 steal_ns;
	__u64 random;
	/* The last runs, and for waits that are longer than those, who ran at each millisecond. */
	struct run_log exact;
	struct run_log coarse;
	struct throttle throttles[THROTTLE_SLOTS];
};

/*
 * A futex on which tasks have slept, or all those of a pool of Java threads. Two CPUs may write it
 * at once, which at worst loses a wait.
 */
struct futex_use {
	__u64 key;
	/* CLOCK_MONOTONIC: since when only its waiters have woken one another. */
	__u64 since_ns;
	__u64 count;
	__s32 waiters[FUTEX_WAITERS_KEPT];
};

_Static_assert(sizeof(struct waiter) == HOOK_WAITER_SIZE, "the daemon sizes by it");
_Static_assert(sizeof(struct cpu_waits) == HOOK_CPU_WAITS_SIZE, "the daemon sizes by it");
_Static_assert(sizeof(struct futex_use) == HOOK_FUTEX_SIZE, "the daemon sizes by it");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct waiter));
} waiters SEC(".maps");

/* By CPU. It is not a per-CPU map, since a task that migrates has waited on another CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct cpu_waits));
} cpu_waits SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct futex_use));
} futexes SEC(".maps");

/* For [OffCPU]: see LOCK_WAIT_TAG(). */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, LOCK_WAIT_SLOTS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u64));
} lock_waits SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct hook_wait));
} waits SEC(".maps");

static __always_inline struct waiter *waiter_slot(__s32 pid)
{
	const __u32 index = (__u32)pid & (columns.n_tasks - 1);

	return bpf_map_lookup_elem(&waiters, &index);
}

/* Records that a cgroup's tasks waited. If the table has no room, the cause stays unknown. */
VERIFIED_ONCE int add_wait(__u64 cgroup_id, __u64 cause, __u64 ns)
{
	const __u64 tag = HOOK_WAIT_TAG(cgroup_id, cause);
	struct hook_losses *lost = only_value(&losses);

	if (!lost || ns == 0 || cause == (HOOK_WAIT_IS_KIND | HOOK_WAIT_UNKNOWN))
		return 0;
	for (__u32 i = 0; i < WAIT_PROBES; i++) {
		const __u32 index = ((__u32)(tag >> 40) + i) & (columns.n_waits - 1);
		struct hook_wait *slot = bpf_map_lookup_elem(&waits, &index);

		if (!slot)
			break;
		if (slot->tag == 0 && __sync_val_compare_and_swap(&slot->tag, 0, tag) == 0) {
			slot->cgroup_id = cgroup_id;
			slot->cause = cause;
			__sync_fetch_and_add(&lost->waits_claimed, 1);
		}
		if (slot->tag == tag) {
			__sync_fetch_and_add(&slot->ns, ns);
			return 0;
		}
	}
	__sync_fetch_and_add(&lost->waits_ns, ns);
	return 0;
}
