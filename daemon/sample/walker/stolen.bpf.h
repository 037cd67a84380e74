/*
 * Finds the time that interrupts or a hypervisor took while a task had a CPU. The kernel leaves
 * that out of the task's run time, so it would pass for time blocked.
 *
 * It is known only once the next task has the CPU, which cannot reach the first one's storage. So
 * it waits in a table until the first one's checkpoint moves.
 */
#pragma once

#include "daemon/sample/walker/sleeps.bpf.h"

enum {
	STOLEN_SLOTS = 8192
};

struct stolen_time {
	__s64 pid;
	__u64 ns;
};

/* By the low bits of the task's ID. A task takes the slot from any other that has it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, STOLEN_SLOTS);
	__type(key, __u32);
	__type(value, struct stolen_time);
} stolen_times SEC(".maps");

static __always_inline struct stolen_time *stolen_slot(__s64 pid)
{
	const __u32 index = (__u32)pid % STOLEN_SLOTS;

	return bpf_map_lookup_elem(&stolen_times, &index);
}

/*
 * The task has just got the CPU. *running has the task before it, with the CPU's total of stolen
 * time as that one came.
 */
static __always_inline void stolen_on_resume(struct stolen_time *running,
                                             const struct task_struct *task)
{
	if (!has_run_queue(task))
		return;

	const struct rq *queue = more_of(task)->se.cfs_rq->rq;
	const struct stolen_time before = *running;
	const __u64 total_ns = queue->clock - queue->clock_task;

	*running = (struct stolen_time){ more_of(task)->pid, total_ns };

	struct stolen_time *slot =
		before.pid != 0 && total_ns > before.ns ? stolen_slot(before.pid) : NULL;

	if (!slot)
		return;
	if (slot->pid != before.pid)
		*slot = (struct stolen_time){ before.pid, 0 };
	slot->ns += total_ns - before.ns;
}

/* What has been stolen from the task since this was last called for it. */
static __always_inline __u64 stolen_take(const struct task_struct *task)
{
	const __s64 pid = more_of(task)->pid;
	struct stolen_time *slot = stolen_slot(pid);

	if (!slot || slot->pid != pid)
		return 0;
	slot->pid = 0;
	return slot->ns;
}
