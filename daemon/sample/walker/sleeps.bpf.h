/*
 * Measures the time for which each task is blocked, and picks the sleeps that become samples.
 *
 * A task's record is a checkpoint of three clocks. Since then the task has been blocked for the
 * time that has passed, less what it has run and what it has waited for a CPU. That needs no hook
 * at the wake-up, and still holds if the kernel has hidden a switch from BPF. Whoever moves the
 * checkpoint gets the time up to it, so no time is counted twice.
 */
#pragma once

#include "daemon/sample/walker/offcpu-layout.h"
#include "daemon/sample/walker/walk.bpf.h"

enum {
	TASK_INTERRUPTIBLE = 0x1,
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

struct sched_entity {
	__u64 sum_exec_runtime;
} RELOCATED;

/* More of struct task_struct. libbpf ignores the suffix. */
struct task_struct___sleeper {
	unsigned int __state; /* NOLINT(*-reserved-identifier,cert-dcl*) */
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

struct sleeper {
	__u64 time_ns;
	/* The sum of its time running and its time waiting for a CPU. */
	__u64 runnable_ns;
	/* The number of its voluntary switches. */
	__u32 switches;
	/* Its TASK_ bits if it was asleep at the checkpoint, or else 0. */
	__u32 state;
	struct strata strata;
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

/* A checkpoint for the present. It has no strata. */
static __always_inline struct sleeper checkpoint_now(const struct task_struct *task, __u32 state)
{
	return (struct sleeper){ .time_ns = bpf_ktime_get_ns(),
		                 .runnable_ns = runnable_ns_of(task),
		                 .switches = (__u32)more_of(task)->nvcsw,
		                 .state = state };
}

static __always_inline __u64 blocked_between(const struct sleeper *from, const struct sleeper *to)
{
	const __s64 blocked_ns =
		(__s64)((to->time_ns - from->time_ns) - (to->runnable_ns - from->runnable_ns));

	return from->time_ns != 0 && blocked_ns > 0 ? (__u64)blocked_ns : 0;
}

static __always_inline void sleeper_set(struct sleeper *sleeper, const struct sleeper *checkpoint)
{
	sleeper->time_ns = checkpoint->time_ns;
	sleeper->runnable_ns = checkpoint->runnable_ns;
	sleeper->switches = checkpoint->switches;
	sleeper->state = checkpoint->state;
}

/* False if another CPU has moved the checkpoint on from since_ns. */
static __always_inline bool sleeper_advance(struct sleeper *sleeper, __u64 since_ns,
                                            const struct sleeper *checkpoint)
{
	if (__sync_val_compare_and_swap(&sleeper->time_ns, since_ns, checkpoint->time_ns) !=
	    since_ns)
		return false;
	sleeper_set(sleeper, checkpoint);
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
