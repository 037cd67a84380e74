/*
 * Credits a cgroup with what its tasks did while the hook could not see them.
 *
 * Whenever a task is seen to leave a CPU, its record gets its usage: the kernel's own statistics
 * for it. If the usage later shows more than the hook has attributed, the difference is credited,
 * that is, added to the tail of its cgroup's entry. Whichever CPU finds it first does so, once.
 * That is called reconciling the record.
 */
#pragma once

#include "daemon/count/bpf/attribution.bpf.h"

/* A task's run time lacks what a hypervisor and interrupts took: about one part in this many. */
#define STOLEN_SHARE 50

#define ANY_TIME ((__u64)-1)

static __always_inline __u64 min_u64(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static __always_inline __u64 saturating_sub(__u64 a, __u64 b)
{
	return a > b ? a - b : 0;
}

static __always_inline struct task_usage usage_of(const struct task_struct *task)
{
	return (struct task_usage){ task->nvcsw + task->nivcsw, task->se.sum_exec_runtime,
		                    (__u32)task->min_flt, (__u32)task->maj_flt,
		                    task->se.nr_migrations };
}

static __always_inline void usage_add_difference(struct task_usage *sum,
                                                 const struct task_usage *now,
                                                 const struct task_usage *before)
{
	sum->run_ns += saturating_sub(now->run_ns, before->run_ns);
	sum->minor_faults += now->minor_faults - before->minor_faults;
	sum->major_faults += now->major_faults - before->major_faults;
	sum->migrations += now->migrations - before->migrations;
}

static __always_inline struct task_record *record_slot(struct cpu_state *state, __s32 pid)
{
	const __u32 index = (__u32)pid & (columns.n_tasks - 1);

	return pid == 0 ? &state->idle : bpf_map_lookup_elem(&tasks, &index);
}

static __always_inline bool record_is_of(const struct task_record *record, __u64 address, __s32 pid)
{
	return record->address == address && record->pid == pid;
}

static __always_inline __u64 record_checksum(const struct task_record *record)
{
	const struct task_usage *usage = &record->usage;

	return ((__u64)record->pid << 16) + (record->cgroup_id << 40) + (usage->switches << 24) +
	       usage->run_ns + ((__u64)usage->minor_faults << 32) +
	       ((__u64)usage->major_faults << 48);
}

/* Sets or clears the mark of the task's slot. */
VERIFIED_ONCE int record_mark(__s32 pid, bool marked)
{
	const __u32 slot = (__u32)pid & (columns.n_tasks - 1);
	const __u32 index = slot / 64;
	__u64 *word = bpf_map_lookup_elem(&marks, &index);

	if (!word || pid == 0)
		return 0;
	if (marked)
		__sync_fetch_and_or(word, 1ULL << slot % 64);
	else
		__sync_fetch_and_and(word, ~(1ULL << slot % 64));
	return 0;
}

static __always_inline void record_write(struct task_record *record, __u64 address, __s32 pid,
                                         __u64 cgroup_id, const struct task_usage *usage)
{
	const bool is_new = record->cgroup_id != cgroup_id || record->freed;
	struct task_record fresh = { address, cgroup_id, pid, false, *usage, 0 };

	fresh.checksum = record_checksum(&fresh);
	*record = fresh;
	if (is_new)
		record_mark(pid, cgroup_id != HOOK_ROOT_CGROUP_ID);
}

/* Atomic, since a program that reconciles a record may be interrupted by another. */
static __always_inline void add_to_tail(__u64 *entry, __u32 word, __u64 amount)
{
	__sync_fetch_and_add(&tail_of(entry)[word], amount);
}

/* The daemon detects a changed entry by its elapsed time, so this adds a nanosecond to it. */
static __always_inline void mark_changed(__u64 *entry)
{
	__sync_fetch_and_add(&entry[HOOK_WORD_ELAPSED_NS], 1);
}

static __always_inline void count_hidden(__u64 switches)
{
	struct hook_losses *lost = only_value(&losses);

	if (lost)
		__sync_fetch_and_add(&lost->hidden_switches, switches);
}

/* spare_ns is an upper bound on how much longer than used->run_ns the task was on the CPU. */
VERIFIED_ONCE int credit_usage(const struct cgroup_ref *cgroup, const struct task_usage *used,
                               __u64 spare_ns)
{
	__u64 *entry = cgroup && used ? entry_for(cgroup, used->run_ns + 1) : NULL;

	if (!entry)
		return 0;
	add_to_tail(entry, HOOK_TAIL_SWITCHES, used->switches);
	add_to_tail(entry, HOOK_TAIL_RUN_NS, used->run_ns);
	add_to_tail(entry, HOOK_TAIL_MINOR_FAULTS, used->minor_faults);
	add_to_tail(entry, HOOK_TAIL_MAJOR_FAULTS, used->major_faults);
	add_to_tail(entry, HOOK_TAIL_MIGRATIONS, used->migrations);
	add_to_tail(entry, HOOK_TAIL_UNCERTAIN_NS, min_u64(spare_ns, used->run_ns / STOLEN_SHARE));
	mark_changed(entry);
	return 0;
}

/* For time and faults that may be the cgroup's, and may be another's. */
VERIFIED_ONCE int add_uncertainty(const struct cgroup_ref *cgroup, __u64 run_ns, __u64 faults)
{
	__u64 *entry = cgroup && run_ns + faults > 0 ? entry_for(cgroup, run_ns + 1) : NULL;

	if (!entry)
		return 0;
	add_to_tail(entry, HOOK_TAIL_UNCERTAIN_NS, run_ns);
	add_to_tail(entry, HOOK_TAIL_UNCERTAIN_FAULTS, faults);
	mark_changed(entry);
	return 0;
}

/*
 * Brings the record up to the view, and gives the difference, for the caller to credit to the
 * view's cgroup. Returns false if the record is not the task's.
 */
VERIFIED_ONCE int record_advance(struct task_record *record, const struct task_view *task,
                                 struct task_usage *ret)
{
	if (!record || !task || !ret)
		return false;

	struct task_record old = *record;

	*ret = (struct task_usage){};
	barrier();
	if (!record_is_of(&old, task->address, task->pid) || old.checksum != record_checksum(&old))
		return false;

	/* In either case another CPU has already advanced the record. */
	if (old.usage.switches > task->usage.switches ||
	    __sync_val_compare_and_swap(&record->checksum, old.checksum, 0) != old.checksum)
		return true;
	record_write(record, task->address, task->pid, task->cgroup.id, &task->usage);
	usage_add_difference(ret, &task->usage, &old.usage);
	ret->switches = task->usage.switches - old.usage.switches;
	count_hidden(ret->switches);
	if (old.cgroup_id == task->cgroup.id)
		return true;

	/*
	 * The task has been moved to another cgroup, and it is not known how much it did before
	 * that.
	 */
	const __u64 faults = (__u64)ret->minor_faults + ret->major_faults;

	add_uncertainty(&(struct cgroup_ref){ old.cgroup_id, 0 }, ret->run_ns, faults);
	add_uncertainty(&task->cgroup, ret->run_ns, faults);
	*ret = (struct task_usage){ .switches = ret->switches };
	return true;
}

VERIFIED_ONCE int record_reconcile(struct task_record *record, const struct task_view *task)
{
	struct task_usage used = {};

	if (record && task && record->usage.switches != task->usage.switches &&
	    record_advance(record, task, &used))
		credit_usage(&task->cgroup, &used, ANY_TIME);
	return 0;
}

enum task_lookup {
	TASK_OFF_CPU,
	/* The CPU that runs it will reconcile its record. */
	TASK_ON_CPU,
	TASK_GONE,
};

/* Completes a view that has an address and an ID. The task may have been freed. */
VERIFIED_ONCE enum task_lookup task_look_up(struct task_view *view)
{
	if (!view)
		return TASK_GONE;

	const struct task_struct *task = kernel_pointer(view->address);

	view->cgroup = cgroup_of(task);
	view->usage.switches = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
	view->usage.run_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
	view->usage.minor_faults = (__u32)BPF_CORE_READ(task, min_flt);
	view->usage.major_faults = (__u32)BPF_CORE_READ(task, maj_flt);
	view->usage.migrations = BPF_CORE_READ(task, se.nr_migrations);

	/* These checks come last, so that they validate everything that was read above. */
	if (!task || BPF_CORE_READ(task, pid) != view->pid || view->cgroup.id == 0)
		return TASK_GONE;
	if (bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) != 0)
		return TASK_ON_CPU;
	return TASK_OFF_CPU;
}

/* For bpf_loop(). Reconciles the record in slot *first + offset, unless its task is running. */
static long reconcile_slot(__u32 offset, const __u32 *first)
{
	const __u32 index = *first + offset;
	struct task_record *record = bpf_map_lookup_elem(&tasks, &index);

	if (!record || record->address == 0 || record->freed)
		return 0;

	struct task_view view = { .address = record->address, .pid = record->pid };
	const struct task_struct *task = kernel_pointer(view.address);

	if (BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw) != record->usage.switches &&
	    task_look_up(&view) == TASK_OFF_CPU)
		record_reconcile(record, &view);
	return 0;
}
