/*
 * Divides a slice (a task's uninterrupted time on a CPU) during which another process moved the
 * running task to a new cgroup.
 *
 * The mover cannot read the counters of the task's CPU, so it saves the time and the task's usage.
 * That CPU later treats the slice as it does the mixed interval around a hidden switch.
 */
#pragma once

#include "daemon/count/bpf/hidden-switches.bpf.h"

static __always_inline struct task_move *move_slot(__s32 tgid)
{
	const __u32 index = (__u32)tgid % MOVE_SLOTS;

	return bpf_map_lookup_elem(&moves, &index);
}

static __always_inline void move_save(const struct task_struct *task)
{
	struct task_move *move = move_slot(task->tgid);

	if (!move)
		return;
	move->task.address = (__u64)task;
	move->task.cgroup = cgroup_of(task);
	move->task.usage = usage_of(task);
	move->time_ns = bpf_ktime_get_ns();
}

/*
 * For a thread other than the first. The old cgroup keeps the slice, and both get an uncertainty.
 */
static __always_inline void mark_move_uncertain(const struct cpu_state *state, __u64 after_ns,
                                                __u64 elapsed_ns)
{
	const __u64 faults = state->current.usage.minor_faults - state->tracked.usage.minor_faults;
	const __u64 faults_after = faults * after_ns / elapsed_ns;

	add_uncertainty(&state->tracked.cgroup, after_ns, faults_after);
	add_uncertainty(&state->current.cgroup, after_ns, faults_after);
}

/* Sets state->former and state->running to the two sides of the move. False if they are unknown. */
VERIFIED_ONCE int find_sides(struct cpu_state *state, const struct task_move *move, __u64 now_ns)
{
	if (!state || !move)
		return false;

	const struct task_view *task = &state->current;
	const __u64 moved_ns = move->time_ns;

	/* The tracepoint fires some microseconds after the move itself. */
	if (move->task.cgroup.id != task->cgroup.id || moved_ns <= state->since_ns ||
	    moved_ns > now_ns)
		return false;
	if (move->task.address != task->address ||
	    move->task.usage.switches != task->usage.switches) {
		mark_move_uncertain(state, now_ns - moved_ns, now_ns - state->since_ns);
		return false;
	}

	state->former = (struct switch_side){ state->tracked.cgroup, state->pending, true, true };
	usage_add_difference(&state->former.used, &move->task.usage, &state->tracked.usage);
	state->former.used.run_ns = moved_ns - state->since_ns;
	state->running = (struct switch_side){ task->cgroup, {}, true, true };
	usage_add_difference(&state->running.used, &task->usage, &move->task.usage);
	state->running.used.run_ns = now_ns - moved_ns;
	return true;
}

/* state->current is the tracked task, which is no longer in the owner's cgroup. */
VERIFIED_ONCE int divide_moved_slice(struct cpu_state *state, __s32 tgid)
{
	const __u64 now_ns = bpf_ktime_get_ns();
	struct task_record *record = state ? record_slot(state, state->current.pid) : NULL;

	if (!record || !find_sides(state, move_slot(tgid), now_ns))
		return 0;

	const struct task_view *task = &state->current;
	const __u64 elapsed_ns = now_ns - state->since_ns;

	record_slice_start(state);
	record_write(record, task->address, task->pid, task->cgroup.id, &task->usage);
	divide_mixed(state, elapsed_ns, attribute_mixed(state, now_ns), 0);
	state->tracked = *task;
	return 0;
}
