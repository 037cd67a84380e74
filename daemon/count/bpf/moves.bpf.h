/*
 * Divides a slice during which another process moved the running task to a new cgroup.
 *
 * The mover cannot read the counters of the task's CPU, so it leaves the time and the task's usage.
 * That CPU later treats the slice as it does the mixture around a hidden switch.
 */
#pragma once

#include "daemon/count/bpf/hidden-switches.bpf.h"

static __always_inline struct move *move_slot(__s32 tgid)
{
	const __u32 index = (__u32)tgid % MOVE_SLOTS;

	return bpf_map_lookup_elem(&moves, &index);
}

static __always_inline void move_note(const struct task_struct *task)
{
	struct move *move = move_slot(task->tgid);

	if (!move)
		return;
	move->task.address = (__u64)task;
	move->task.cgroup = cgroup_of(task);
	move->task.usage = usage_of(task);
	move->time_ns = bpf_ktime_get_ns();
}

/* For another thread than the first. The old cgroup keeps it all, and both have it in doubt. */
static __always_inline void doubt_move(const struct cpu_state *state, __u64 after_ns,
                                       __u64 elapsed_ns)
{
	const __u64 faults = state->current.usage.minor_faults - state->followed.usage.minor_faults;
	const __u64 faults_after = faults * after_ns / elapsed_ns;

	doubt(&state->followed.cgroup, after_ns, faults_after);
	doubt(&state->current.cgroup, after_ns, faults_after);
}

/* Sets the parties to the two sides of the move, and returns whether that could be done. */
VERIFIED_ONCE int find_sides(struct cpu_state *state, const struct move *move, __u64 now_ns)
{
	if (!state || !move)
		return false;

	const struct task_view *task = &state->current;
	const __u64 moved_ns = move->time_ns;

	/* The kernel tells of a move some microseconds after it. */
	if (move->task.cgroup.id != task->cgroup.id || moved_ns <= state->since_ns ||
	    moved_ns > now_ns)
		return false;
	if (move->task.address != task->address ||
	    move->task.usage.switches != task->usage.switches) {
		doubt_move(state, now_ns - moved_ns, now_ns - state->since_ns);
		return false;
	}

	state->former = (struct party){ state->followed.cgroup, state->unbooked, true, true };
	usage_add_difference(&state->former.used, &move->task.usage, &state->followed.usage);
	state->former.used.run_ns = moved_ns - state->since_ns;
	state->running = (struct party){ task->cgroup, {}, true, true };
	usage_add_difference(&state->running.used, &task->usage, &move->task.usage);
	state->running.used.run_ns = now_ns - moved_ns;
	return true;
}

/* state->current is the followed task, which is no longer in the owner's cgroup. */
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
	divide(state, elapsed_ns, book_mixture(state, now_ns), 0);
	state->followed = *task;
	return 0;
}
