/*
 * Tracks the running task, and repairs the attribution when the kernel has hidden a context switch
 * from BPF.
 *
 * A switch was hidden if the running task is not the one that was last seen to get the CPU, or has
 * left it since. The time since the last attribution is then a mixed interval, in which several
 * cgroups may have run. Its counts go to the root, the only cgroup that surely includes them all,
 * and each task's cgroup is credited from the task's record (see task-records.bpf.h).
 *
 * A slice is one task's uninterrupted time on a CPU. struct cpu_state defines the tracked task and
 * the owner. The two sides of a hidden switch are the owner and the running task's cgroup.
 */
#pragma once

#include "daemon/count/bpf/task-records.bpf.h"

/* The kernel brings a running task's time up to date at each tick, which is at most this long. */
#define TICK_MAX_NS 10000000

/* Unaccounted time that is shorter than this is not taken to mean that a task ran unseen. */
#define SLICE_MIN_NS 1000

/*
 * perf counts a page fault when it begins, and the task's statistics when it ends. Each of the two
 * sides may have had one in progress.
 */
#define FAULTS_UNDER_WAY 2

#define FAULTS_UNKNOWN (1ULL << 62)

static __always_inline void track_task(struct cpu_state *state, const struct task_struct *task,
                                       const struct cgroup_ref *cgroup,
                                       const struct task_usage *usage)
{
	state->tracked.address = (__u64)task;
	state->tracked.pid = task->pid;
	state->tracked.cgroup = *cgroup;
	state->tracked.usage = *usage;
}

static __always_inline bool switch_was_hidden(const struct cpu_state *state,
                                              const struct task_struct *task, __u64 switches)
{
	return state->tracked.address != (__u64)task || state->tracked.usage.switches != switches;
}

/* Records the tracked task's usage so far, all of which the next attribution covers. */
static __always_inline void record_tracked(struct cpu_state *state, const struct task_usage *usage)
{
	struct task_record *record = record_slot(state, state->tracked.pid);

	if (!record)
		return;
	if (record_is_of(record, state->tracked.address, state->tracked.pid)) {
		/* The task may have run unseen before it got this CPU. */
		if (record->usage.switches != state->tracked.usage.switches)
			record_reconcile(record, &state->tracked);
		/* A migration is accounted before the task arrives, and perf counts it after. */
		state->tracked.usage.migrations = record->usage.migrations;
	}
	usage_add_difference(&state->pending, usage, &state->tracked.usage);
	record_write(record, state->tracked.address, state->tracked.pid, state->tracked.cgroup.id,
	             usage);
}

/* Makes sure that the tracked task has a record, no older than the start of its slice. */
static __always_inline void record_slice_start(struct cpu_state *state)
{
	const struct task_view *task = &state->tracked;
	struct task_record *record = record_slot(state, task->pid);

	if (!record)
		return;
	if (!record_is_of(record, task->address, task->pid))
		record_write(record, task->address, task->pid, task->cgroup.id, &task->usage);
	else if (record->usage.switches < task->usage.switches)
		record_reconcile(record, task);
}

/*
 * Fills in state->former, the owner's side of a hidden switch: the usage of the tasks that were
 * seen to leave the CPU, and of the tracked one unless that is running again.
 */
VERIFIED_ONCE int find_former(struct cpu_state *state)
{
	if (!state)
		return 0;

	struct task_record *record = record_slot(state, state->tracked.pid);
	struct task_view *view = &state->left;
	struct switch_side *former = &state->former;
	struct task_usage used = {};

	view->address = state->tracked.address;
	view->pid = state->tracked.pid;
	former->cgroup = state->tracked.cgroup;
	former->used = state->pending;
	former->known = former->recent = true;
	if (!record || view->address == state->current.address ||
	    record->usage.switches != state->tracked.usage.switches)
		return 0;

	const enum task_lookup found = task_look_up(view);

	if (found == TASK_ON_CPU)
		return 0;
	if (found == TASK_GONE || !record_advance(record, view, &used)) {
		former->known = false;
		count_hidden(1);
	} else if (used.switches == 1 && view->cgroup.id == state->tracked.cgroup.id) {
		former->used.switches = 1;
		usage_add_difference(&former->used, &used, &(struct task_usage){});
	} else {
		credit_usage(&view->cgroup, &used, ANY_TIME);
	}
	return 0;
}

/* If one cgroup had most of the time, it gets that share of the timed columns' counts. */
static __always_inline void find_share(const struct switch_side *former,
                                       const struct switch_side *running, __u64 elapsed_ns,
                                       struct timed_share *share)
{
	const __u64 former_ns = former->used.run_ns;
	const __u64 running_ns = running->recent ? running->used.run_ns : 0;
	const __u64 most_ns = former->cgroup.id == running->cgroup.id ? former_ns + running_ns
	                      : former_ns > running_ns                ? former_ns
	                                                              : running_ns;
	const __u64 own_ns = min_u64(most_ns, elapsed_ns);
	const __u64 others_ns = elapsed_ns - own_ns;
	__u64 *entry = NULL;

	if (own_ns > others_ns)
		entry = entry_for(former_ns > running_ns ? &former->cgroup : &running->cgroup, 0);
	if (!entry)
		return;
	*share = (struct timed_share){ entry, (own_ns << SHARE_BITS) / elapsed_ns };
	add_to_tail(entry, HOOK_TAIL_COVERED_NS, own_ns - others_ns);
}

/* Attributes a mixed interval. Returns its page faults, or FAULTS_UNKNOWN if none are counted. */
VERIFIED_ONCE __u64 attribute_mixed(struct cpu_state *state, __u64 now_ns)
{
	if (!state)
		return 0;

	const __u64 elapsed_ns = now_ns - state->since_ns;
	const __u32 column = columns.faults;
	const bool counts_faults = column < HOOK_COLUMNS_MAX && (state->live >> column & 1);
	const __u64 before = counts_faults ? state->last[column].counter : 0;
	__u64 *owner = entry_for(&state->former.cgroup, 0);
	__u64 *root = entry_for(&(struct cgroup_ref){ HOOK_ROOT_CGROUP_ID, 0 }, elapsed_ns);
	struct timed_share share = { root, 0 };

	if (!owner || !root)
		return 0;
	attribute_switches(state, owner);
	find_share(&state->former, &state->running, elapsed_ns, &share);
	attribute_counters(state, root, now_ns, &share);
	return counts_faults ? state->last[column].counter - before : FAULTS_UNKNOWN;
}

/*
 * The kernel also accounts a fault for each page that it maps ahead, as for MAP_POPULATE, and perf
 * does not. So the two sides' statistics can add up to more than perf counted, and then neither
 * side is credited with the surplus.
 */
VERIFIED_ONCE int credit_side(struct switch_side *side, __u64 claimed_faults, __u64 faults,
                              __u64 spare_ns)
{
	if (!side)
		return 0;

	const __u64 own = side->recent ? side->used.minor_faults : 0;
	const __u64 refused =
		min_u64(own, saturating_sub(claimed_faults, faults + FAULTS_UNDER_WAY));

	side->used.minor_faults -= (__u32)refused;
	credit_usage(&side->cgroup, &side->used, side->recent ? spare_ns : ANY_TIME);
	return add_uncertainty(&side->cgroup, 0, min_u64(refused, claimed_faults - own));
}

/* Credits both sides of a mixed interval. What neither accounts for becomes their uncertainty. */
VERIFIED_ONCE int divide_mixed(struct cpu_state *state, __u64 elapsed_ns, __u64 faults,
                               __u64 uncertain_ns)
{
	struct hook_losses *lost = only_value(&losses);

	if (!state || !lost)
		return 0;

	struct switch_side *former = &state->former;
	struct switch_side *running = &state->running;
	const __u64 claimed_faults = (__u64)former->used.minor_faults +
	                             (running->recent ? running->used.minor_faults : 0);
	const __u64 spare_faults =
		faults != FAULTS_UNKNOWN ? saturating_sub(faults, claimed_faults) : 0;
	const __u64 spare_ns = saturating_sub(
		elapsed_ns, former->used.run_ns + (running->recent ? running->used.run_ns : 0));

	credit_side(former, claimed_faults, faults, spare_ns);
	credit_side(running, claimed_faults, faults, spare_ns);
	if (!former->known)
		add_uncertainty(&former->cgroup, spare_ns, spare_faults);
	add_uncertainty(&running->cgroup, min_u64(spare_ns, uncertain_ns),
	                running->known ? 0 : spare_faults);
	if (spare_ns >= SLICE_MIN_NS || spare_faults > 0)
		__sync_fetch_and_add(&lost->unexplained, 1);
	return 0;
}

/*
 * Attributes the mixed interval that ends now, and tracks state->current from here. That task may
 * have run for unaccounted_ns beyond its usage and, if it has no record, for slice_ns before that.
 */
VERIFIED_ONCE int repair_hidden_switch(struct cpu_state *state, __u64 unaccounted_ns,
                                       __u64 slice_ns)
{
	if (!state)
		return 0;

	const __u64 now_ns = bpf_ktime_get_ns();
	const __u64 elapsed_ns = now_ns - state->since_ns;
	const struct task_view *task = &state->current;
	struct task_record *record = record_slot(state, task->pid);
	struct switch_side *running = &state->running;

	if (!record)
		return 0;
	record_slice_start(state);
	find_former(state);
	running->cgroup = task->cgroup;
	running->known = record_advance(record, task, &running->used);
	running->recent = running->used.switches == 0;
	if (!running->known)
		record_write(record, task->address, task->pid, task->cgroup.id, &task->usage);
	divide_mixed(state, elapsed_ns, attribute_mixed(state, now_ns),
	             unaccounted_ns + (running->known ? 0 : slice_ns));
	state->tracked = *task;
	return 0;
}

/* An upper bound on the task's present slice, from the scheduler's statistics. */
static __always_inline __u64 slice_of(const struct task_struct *task)
{
	return task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;
}

/* Attributes the tracked task's slice so far. state->current is that task now. */
VERIFIED_ONCE int attribute_partial_slice(struct cpu_state *state)
{
	if (!state)
		return 0;

	struct task_usage *usage = &state->current.usage;

	/*
	 * Time that the kernel has yet to account is attributed now, and must not be credited
	 * later.
	 */
	const __u64 slice_ns =
		saturating_sub(bpf_ktime_get_ns() - state->since_ns, state->pending.run_ns);

	usage->run_ns += min_u64(
		saturating_sub(state->tracked.usage.run_ns + slice_ns, usage->run_ns), TICK_MAX_NS);
	record_tracked(state, usage);
	attribute_to_owner(state, false);
	return 0;
}

/* Attributes up to now in the middle of a slice. state->current is the running task. */
static __always_inline void attribute_running(struct cpu_state *state,
                                              const struct task_struct *task)
{
	if (switch_was_hidden(state, task, state->current.usage.switches))
		repair_hidden_switch(state, TICK_MAX_NS, slice_of(task));
	attribute_partial_slice(state);
}
