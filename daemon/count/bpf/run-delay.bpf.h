/*
 * Attributes run-delay and stolen time.
 *
 * The kernel adds up each task's time on run queues, and shows it in /proc/PID/schedstat. The hook
 * attributes what that sum has gained since it last saw the task, so a hidden switch loses nothing.
 */
#pragma once

#include "daemon/count/bpf/run-log.bpf.h"

/* task_struct.on_rq while a queued task is moved to another CPU. */
#define TASK_ON_RQ_MIGRATING 2

static __always_inline bool counts_waits(const struct task_struct *task)
{
	return columns.n_waits != 0 && bpf_core_field_exists(task->sched_info);
}

/* Without CONFIG_FAIR_GROUP_SCHED there is run-delay, and nothing on its causes. */
static __always_inline bool has_run_queue(const struct task_struct *task)
{
	return bpf_core_field_exists(task->se.cfs_rq);
}

static __always_inline struct cpu_waits *cpu_waits_of(__u32 cpu)
{
	return bpf_map_lookup_elem(&cpu_waits, &cpu);
}

/*
 * Brings the task's slot up to delay_ns, and returns the gain, which no other CPU then gets. A task
 * that has no slot takes it, and gains only new_ns.
 */
static __always_inline __u64 take_delay(struct waiter *waiter, __s32 pid, __u64 delay_ns,
                                        __u64 new_ns)
{
	const __u64 before_ns = waiter->delay_ns;

	if (waiter->pid != pid) {
		*waiter = (struct waiter){ .pid = pid, .delay_ns = delay_ns };
		return new_ns;
	}
	if (delay_ns <= before_ns ||
	    __sync_val_compare_and_swap(&waiter->delay_ns, before_ns, delay_ns) != before_ns)
		return 0;
	return delay_ns - before_ns;
}

/* Attributes what a task has waited without the hook's seeing it arrive. Returns how much. */
VERIFIED_ONCE __u64 credit_delay(const struct cgroup_ref *cgroup, __s32 pid, __u64 delay_ns)
{
	struct waiter *waiter = waiter_slot(pid);
	const __u64 gained_ns = waiter && pid != 0 ? take_delay(waiter, pid, delay_ns, 0) : 0;
	__u64 *entry = cgroup && gained_ns > 0 ? entry_for(cgroup, gained_ns) : NULL;

	if (!entry)
		return 0;
	add_to_tail(entry, HOOK_TAIL_RUN_DELAY_NS, gained_ns);
	mark_changed(entry);
	return gained_ns;
}

/* The kernel accounts stolen time at each tick, and this gives it to the task that is running. */
static __always_inline void attribute_steal(struct cpu_waits *cpu, const struct rq *queue,
                                            __u64 cause)
{
	if (!bpf_core_field_exists(queue->prev_steal_time))
		return;

	const __u64 steal_ns = queue->prev_steal_time;

	if (steal_ns > cpu->steal_ns && cpu->running != 0 && !(cause & HOOK_WAIT_IS_KIND))
		add_wait(cause, HOOK_WAIT_IS_KIND | HOOK_WAIT_STEAL, steal_ns - cpu->steal_ns);
	cpu->steal_ns = steal_ns;
}

static __always_inline __u64 cause_of(const struct task_struct *task, __u64 cgroup_id)
{
	return task->pid == 0 ? HOOK_WAIT_IS_KIND | HOOK_WAIT_IDLE : cgroup_id;
}

/* Logs the slice that ends now. Of the time around a hidden switch, only that slice is known. */
static __always_inline void log_slice(struct cpu_waits *cpu, const struct task_struct *task,
                                      __u64 cause, __u64 now_ns)
{
	const __u64 arrived_ns = task->sched_info.last_arrival;

	if (arrived_ns > cpu->switched_ns)
		log_run(cpu, HOOK_WAIT_IS_KIND | HOOK_WAIT_UNKNOWN, arrived_ns);
	else if (cpu->running != (__u64)task)
		cause = HOOK_WAIT_IS_KIND | HOOK_WAIT_UNKNOWN;
	log_run(cpu, cause, now_ns);
}

/*
 * Returns the run-delay of the task that gets the CPU, for the caller to attribute. It is not
 * inlined, since the caller's other calls need most of BPF's stack.
 */
static __noinline __u64 run_delay_on_switch(const struct task_struct *previous,
                                            const struct task_struct *next, __u64 next_id)
{
	struct cpu_waits *cpu = cpu_waits_of(bpf_get_smp_processor_id());
	const struct waiter *left = waiter_slot(previous->pid);
	struct waiter *waiter = waiter_slot(next->pid);
	const struct cgroup_ref previous_cgroup = cgroup_of_directly(previous);
	__u64 waited_ns = 0;

	if (!cpu || !left || !waiter)
		return 0;
	if (previous->pid != 0 &&
	    (left->pid != previous->pid || left->delay_ns != previous->sched_info.run_delay))
		credit_delay(&previous_cgroup, previous->pid, previous->sched_info.run_delay);

	if (has_run_queue(next)) {
		const struct cfs_rq *queue = next->se.cfs_rq;
		const struct rq *run_queue = queue->rq;
		const __u64 now_ns = run_queue->clock;
		const __u64 cause = cause_of(previous, previous_cgroup.id);

		attribute_steal(cpu, run_queue, cause);
		log_slice(cpu, previous, cause, now_ns);
		cpu->running = (__u64)next;
		cpu->running_cause = cause_of(next, next_id);

		/* The kernel adds this to run_delay just after the tracepoint. */
		if (next->pid != 0 && next->sched_info.last_queued != 0)
			waited_ns = saturating_sub(now_ns, next->sched_info.last_queued);
		blame_wait(cpu, queue, next_id, now_ns, waited_ns);
	}
	if (next->pid == 0)
		return 0;
	waiter->blocked_on = 0;
	return take_delay(waiter, next->pid, next->sched_info.run_delay + waited_ns, waited_ns);
}

/* For a task that never yields. */
VERIFIED_ONCE int run_delay_on_flush(void)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct cpu_waits *cpu = cpu_waits_of(bpf_get_smp_processor_id());
	const struct cgroup_ref cgroup = cgroup_of(task);

	if (!counts_waits(task))
		return 0;
	if (cpu && has_run_queue(task))
		attribute_steal(cpu, task->se.cfs_rq->rq, cause_of(task, cgroup.id));
	if (task->pid != 0)
		credit_delay(&cgroup, task->pid, task->sched_info.run_delay);
	return 0;
}

static __always_inline void run_delay_on_fork(const struct task_struct *task)
{
	struct waiter *waiter = waiter_slot(task->pid);

	if (waiter && task->pid != 0)
		*waiter = (struct waiter){ .pid = task->pid };
}

/* The kernel has just taken the task off its old CPU's queue, and has added its wait there. */
static __always_inline void run_delay_on_migrate(const struct task_struct *task)
{
	if (!has_run_queue(task) ||
	    BPF_CORE_READ_BITFIELD_PROBED(task, on_rq) != TASK_ON_RQ_MIGRATING)
		return;

	const struct cgroup_ref cgroup = cgroup_of(task);
	const struct cfs_rq *queue = task->se.cfs_rq;
	const __u64 waited_ns = credit_delay(&cgroup, task->pid, task->sched_info.run_delay);
	struct cpu_waits *cpu = cpu_waits_of((__u32)queue->rq->cpu);

	if (cpu)
		blame_wait(cpu, queue, cgroup.id, queue->rq->clock, waited_ns);
}

/* For bpf_loop(), as reconcile_slot() is. */
static long reconcile_delay(__u32 offset, const __u32 *first)
{
	const __u32 index = *first + offset;
	const struct task_record *record = bpf_map_lookup_elem(&tasks, &index);
	const struct waiter *waiter = bpf_map_lookup_elem(&waiters, &index);

	if (!record || !waiter || record->address == 0 || record->freed ||
	    record->pid != waiter->pid)
		return 0;

	const struct task_struct *task = kernel_pointer(record->address);
	const __s32 pid = record->pid;
	const __u64 delay_ns = BPF_CORE_READ(task, sched_info.run_delay);

	if (delay_ns <= waiter->delay_ns)
		return 0;

	const struct cgroup_ref cgroup = cgroup_of(task);

	if (BPF_CORE_READ(task, pid) == pid && cgroup.id != 0)
		credit_delay(&cgroup, pid, delay_ns);
	return 0;
}
