/*
 * Measures the time for which each task is blocked, and picks the sleeps that become samples.
 *
 * A task's record is a checkpoint of three clocks. Since then the task has been blocked for the
 * time that has passed, less what it has run and what it has waited for a CPU. That needs no hook
 * where it goes to sleep or is woken, and still holds if the kernel has hidden a switch from BPF.
 * Whoever moves the checkpoint gets the time up to it, so no time is counted twice.
 *
 * The time is the scheduler's own clock, which costs nothing to read, and is not CLOCK_MONOTONIC.
 */
#pragma once

#include "daemon/sample/walker/offcpu-layout.h"
#include "daemon/sample/walker/walk.bpf.h"

enum {
	PF_EXITING = 0x4,
	/* A threshold is 1 << shift nanoseconds. */
	THRESHOLD_SHIFT_MIN = 10,
	THRESHOLD_SHIFT_MAX = 40
};

struct kernfs_node {
	__u64 id;
} RELOCATED;

struct cgroup {
	struct kernfs_node *kn;
} RELOCATED;

struct css_set {
	struct cgroup *dfl_cgrp;
} RELOCATED;

struct upid {
	int nr;
} RELOCATED;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} RELOCATED;

struct sched_info {
	unsigned long long run_delay;
} RELOCATED;

struct rq {
	__u64 clock;
	/* It stands still while interrupts or a hypervisor have the CPU, as run times do. */
	__u64 clock_task;
} RELOCATED;

struct cfs_rq {
	struct rq *rq;
} RELOCATED;

struct sched_entity {
	__u64 sum_exec_runtime;
	struct cfs_rq *cfs_rq;
} RELOCATED;

/* More of struct task_struct. libbpf ignores the suffix. */
struct task_struct___sleeper {
	unsigned int __state; /* NOLINT(*-reserved-identifier,cert-dcl*) */
	int pid;
	/* Whether its latest sleep was uninterruptible. It stays until the next. */
	unsigned sched_contributes_to_load : 1;
	unsigned in_iowait : 1;
	unsigned in_memstall : 1;
	struct sched_info sched_info;
	struct sched_entity se;
	unsigned long nvcsw;
	struct css_set *cgroups;
	struct pid *thread_pid;
	struct task_struct___sleeper *group_leader;
} RELOCATED;

/* The time blocked is cut into strata of one threshold each, and each has one random point. */
struct strata {
	/* In 2^-32 of a stratum: how far it is to the next point, and where in its stratum that is.
	 */
	__u64 to_point;
	__u64 point;
};

struct sleep_checkpoint {
	__u64 time_ns;
	/* The sum of its time running and its time waiting for a CPU. */
	__u64 runnable_ns;
	/* The number of its voluntary switches. */
	__u32 switches;
	__u32 is_asleep;
};

struct sleeper {
	struct sleep_checkpoint checkpoint;
	struct strata strata;
	/* Whether its latest sample needed a copy of the stack. */
	bool needed_copy;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct sleeper);
} sleepers SEC(".maps");

static __always_inline const struct task_struct___sleeper *more_of(const struct task_struct *task)
{
	return (const void *)task;
}

static __always_inline struct sleeper *sleeper_ensure(struct task_struct *task)
{
	return bpf_task_storage_get(&sleepers, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline __u64 runnable_ns_of(const struct task_struct *task)
{
	return more_of(task)->se.sum_exec_runtime + more_of(task)->sched_info.run_delay;
}

/* Only with CONFIG_FAIR_GROUP_SCHED does a task lead to its CPU's run queue. */
static __always_inline bool has_run_queue(const struct task_struct *task)
{
	return bpf_core_field_exists(more_of(task)->se.cfs_rq);
}

/* As of the latest switch or tick on the CPU of that task, which must be running. */
static __always_inline __u64 scheduler_clock_ns(const struct task_struct *task)
{
	return has_run_queue(task) ? more_of(task)->se.cfs_rq->rq->clock : bpf_ktime_get_ns();
}

static __always_inline struct sleep_checkpoint checkpoint_now(const struct task_struct *task,
                                                              bool is_asleep)
{
	return (struct sleep_checkpoint){ .time_ns = scheduler_clock_ns(bpf_get_current_task_btf()),
		                          .runnable_ns = runnable_ns_of(task),
		                          .switches = (__u32)more_of(task)->nvcsw,
		                          .is_asleep = is_asleep };
}

/* False if the task has not left its CPU since the checkpoint, or has only been preempted. */
static __always_inline bool has_slept_between(const struct sleep_checkpoint *from,
                                              const struct sleep_checkpoint *to)
{
	return from->is_asleep || from->switches != to->switches;
}

static __always_inline __u64 blocked_between(const struct sleep_checkpoint *from,
                                             const struct sleep_checkpoint *to, __u64 stolen_ns)
{
	const __s64 blocked_ns = (__s64)((to->time_ns - from->time_ns) -
	                                 (to->runnable_ns - from->runnable_ns) - stolen_ns);

	return from->time_ns != 0 && blocked_ns > 0 ? (__u64)blocked_ns : 0;
}

/* False if another CPU has moved the checkpoint on from since_ns. */
static __always_inline bool sleeper_advance(struct sleeper *sleeper, __u64 since_ns,
                                            const struct sleep_checkpoint *now)
{
	if (__sync_val_compare_and_swap(&sleeper->checkpoint.time_ns, since_ns, now->time_ns) !=
	    since_ns)
		return false;
	sleeper->checkpoint = *now;
	return true;
}

/*
 * The time that a sleep stands for, or 0 if it is not sampled. One that reaches the threshold
 * stands for itself, and a shorter one for a whole threshold for each point that falls in it. So
 * the expected weight is the sleep's length, and each task's total is right to within a threshold.
 */
static __always_inline __u64 weigh_sleep(struct strata *strata, __u64 blocked_ns, __u64 shift)
{
	const __u64 stratum = 1ULL << 32;

	if (blocked_ns >> shift)
		return blocked_ns;
	if (strata->to_point == 0)
		strata->to_point = strata->point = bpf_get_prandom_u32() | 1;

	const __u64 length = shift > 32 ? blocked_ns >> (shift - 32) : blocked_ns << (32 - shift);
	__u64 n_points = 0;

	for (; n_points < 2 && strata->to_point <= length; n_points++) {
		const __u64 point = bpf_get_prandom_u32();

		strata->to_point += stratum - strata->point + point;
		strata->point = point;
	}
	strata->to_point -= length;
	return n_points << shift;
}
