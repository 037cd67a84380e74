/*
 * Follows the running task, and repairs the booking when the kernel has hidden a switch from BPF.
 *
 * A switch was hidden if the running task is not the one that was last seen to get the CPU, or has
 * left it since. The counters' gain since the last booking is then a mixture. It goes to the root,
 * the only cgroup that surely holds it, and each task's cgroup is credited from the task's record.
 */
#pragma once

#include "daemon/count/bpf/task-records.bpf.h"

/* The kernel brings a running task's time up to date at each tick, which is at most this long. */
#define TICK_MAX_NS 10000000

/* Less time than this, unexplained, is no sign of a task that ran unseen. */
#define SLICE_MIN_NS 1000

/* perf counts a fault as it begins, and the task as it ends. Each party may have been in one. */
#define FAULTS_UNDER_WAY 2

#define FAULTS_UNKNOWN (1ULL << 62)

static __always_inline void follow(struct cpu_state *state, const struct task_struct *task,
                                   const struct cgroup_ref *cgroup, const struct usage *usage)
{
	state->followed.address = (__u64)task;
	state->followed.pid = task->pid;
	state->followed.cgroup = *cgroup;
	state->followed.usage = *usage;
}

static __always_inline bool switch_was_hidden(const struct cpu_state *state,
                                              const struct task_struct *task, __u64 switches)
{
	return state->followed.address != (__u64)task || state->followed.usage.switches != switches;
}

/* The followed task has run up to this usage, all of which the next booking covers. */
static __always_inline void record_followed(struct cpu_state *state, const struct usage *usage)
{
	struct task_record *record = record_slot(state, state->followed.pid);

	if (!record)
		return;
	if (record_is_of(record, state->followed.address, state->followed.pid)) {
		/* It may have run unseen before it got this CPU. */
		if (record->usage.switches != state->followed.usage.switches)
			record_settle(record, &state->followed);
		/* A migration is accounted before the task arrives, and perf counts it after. */
		state->followed.usage.migrations = record->usage.migrations;
	}
	usage_add_difference(&state->unbooked, usage, &state->followed.usage);
	record_write(record, state->followed.address, state->followed.pid,
	             state->followed.cgroup.id, usage);
}

/* Sees to it that the followed task has a record, no older than the start of its slice. */
static __always_inline void record_slice_start(struct cpu_state *state)
{
	const struct task_view *task = &state->followed;
	struct task_record *record = record_slot(state, task->pid);

	if (!record)
		return;
	if (!record_is_of(record, task->address, task->pid))
		record_write(record, task->address, task->pid, task->cgroup.id, &task->usage);
	else if (record->usage.switches < task->usage.switches)
		record_settle(record, task);
}

/* The owner: the tasks that it was seen to end, and the followed one, unless that runs again. */
VERIFIED_ONCE int find_former(struct cpu_state *state)
{
	if (!state)
		return 0;

	struct task_record *record = record_slot(state, state->followed.pid);
	struct task_view *view = &state->left;
	struct party *former = &state->former;
	struct usage used = {};

	view->address = state->followed.address;
	view->pid = state->followed.pid;
	former->cgroup = state->followed.cgroup;
	former->used = state->unbooked;
	former->known = former->recent = true;
	if (!record || view->address == state->current.address ||
	    record->usage.switches != state->followed.usage.switches)
		return 0;

	const enum task_lookup found = task_look_up(view);

	if (found == TASK_ON_CPU)
		return 0;
	if (found == TASK_GONE || !record_advance(record, view, &used)) {
		former->known = false;
		count_hidden(1);
	} else if (used.switches == 1 && view->cgroup.id == state->followed.cgroup.id) {
		former->used.switches = 1;
		usage_add_difference(&former->used, &used, &(struct usage){});
	} else {
		credit(&view->cgroup, &used, ANY_TIME);
	}
	return 0;
}

/* If one cgroup had most of the time, it gets that share of the events that no task accounts for.
 */
static __always_inline void find_share(const struct party *former, const struct party *running,
                                       __u64 elapsed_ns, struct share *share)
{
	const __u64 former_ns = former->used.run_ns;
	const __u64 running_ns = running->recent ? running->used.run_ns : 0;
	const __u64 most_ns = former->cgroup.id == running->cgroup.id ? former_ns + running_ns
	                      : former_ns > running_ns                ? former_ns
	                                                              : running_ns;
	const __u64 own_ns = less(most_ns, elapsed_ns);
	const __u64 others_ns = elapsed_ns - own_ns;
	__u64 *entry = NULL;

	if (own_ns > others_ns)
		entry = entry_for(former_ns > running_ns ? &former->cgroup : &running->cgroup, 0);
	if (!entry)
		return;
	*share = (struct share){ entry, (own_ns << SHARE_BITS) / elapsed_ns };
	add_to_tail(entry, HOOK_TAIL_COVERED_NS, own_ns - others_ns);
}

/* Returns the page faults that it booked, or FAULTS_UNKNOWN if no column counts them. */
VERIFIED_ONCE __u64 book_mixture(struct cpu_state *state, __u64 now_ns)
{
	if (!state)
		return 0;

	const __u64 elapsed_ns = now_ns - state->since_ns;
	const __u32 column = columns.faults;
	const bool counts_faults = column < HOOK_COLUMNS_MAX && (state->live >> column & 1);
	const __u64 before = counts_faults ? state->last[column].counter : 0;
	__u64 *owner = entry_for(&state->former.cgroup, 0);
	__u64 *root = entry_for(&(struct cgroup_ref){ HOOK_ROOT_CGROUP_ID, 0 }, elapsed_ns);
	struct share share = { root, 0 };

	if (!owner || !root)
		return 0;
	owner[HOOK_WORD_SWITCHES] += state->switches;
	find_share(&state->former, &state->running, elapsed_ns, &share);
	book_counters(state, root, now_ns, &share);
	return counts_faults ? state->last[column].counter - before : FAULTS_UNKNOWN;
}

/*
 * The kernel also accounts a fault for each page that it maps ahead, as for MAP_POPULATE, and perf
 * does not. So two parties can claim more than was counted, and then neither gets the surplus.
 */
VERIFIED_ONCE int credit_party(struct party *party, __u64 claimed_faults, __u64 faults,
                               __u64 spare_ns)
{
	if (!party)
		return 0;

	const __u64 own = party->recent ? party->used.minor_faults : 0;
	const __u64 refused = less(own, excess_over(claimed_faults, faults + FAULTS_UNDER_WAY));

	party->used.minor_faults -= (__u32)refused;
	credit(&party->cgroup, &party->used, party->recent ? spare_ns : ANY_TIME);
	return doubt(&party->cgroup, 0, less(refused, claimed_faults - own));
}

/* Credits both parties, and says what may be theirs of the rest. */
VERIFIED_ONCE int divide(struct cpu_state *state, __u64 elapsed_ns, __u64 faults, __u64 doubtful_ns)
{
	struct hook_losses *lost = only_value(&losses);

	if (!state || !lost)
		return 0;

	struct party *former = &state->former;
	struct party *running = &state->running;
	const __u64 claimed_faults = (__u64)former->used.minor_faults +
	                             (running->recent ? running->used.minor_faults : 0);
	const __u64 spare_faults =
		faults != FAULTS_UNKNOWN ? excess_over(faults, claimed_faults) : 0;
	const __u64 spare_ns = excess_over(
		elapsed_ns, former->used.run_ns + (running->recent ? running->used.run_ns : 0));

	credit_party(former, claimed_faults, faults, spare_ns);
	credit_party(running, claimed_faults, faults, spare_ns);
	if (!former->known)
		doubt(&former->cgroup, spare_ns, spare_faults);
	doubt(&running->cgroup, less(spare_ns, doubtful_ns), running->known ? 0 : spare_faults);
	if (spare_ns >= SLICE_MIN_NS || spare_faults > 0)
		__sync_fetch_and_add(&lost->unexplained, 1);
	return 0;
}

/*
 * Books all since the last booking, and follows state->current from here. It may have run for
 * unaccounted_ns beyond its usage, and without a record, for slice_ns before that.
 */
VERIFIED_ONCE int repair(struct cpu_state *state, __u64 unaccounted_ns, __u64 slice_ns)
{
	if (!state)
		return 0;

	const __u64 now_ns = bpf_ktime_get_ns();
	const __u64 elapsed_ns = now_ns - state->since_ns;
	const struct task_view *task = &state->current;
	struct task_record *record = record_slot(state, task->pid);
	struct party *running = &state->running;

	if (!record)
		return 0;
	record_slice_start(state);
	find_former(state);
	running->cgroup = task->cgroup;
	running->known = record_advance(record, task, &running->used);
	running->recent = running->used.switches == 0;
	if (!running->known)
		record_write(record, task->address, task->pid, task->cgroup.id, &task->usage);
	divide(state, elapsed_ns, book_mixture(state, now_ns),
	       unaccounted_ns + (running->known ? 0 : slice_ns));
	state->followed = *task;
	return 0;
}

/* At least as long as the task has been on the CPU, by the kernel's account. */
static __always_inline __u64 slice_of(const struct task_struct *task)
{
	return task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime;
}

/* Books the followed task's slice so far. state->current is that task now. */
VERIFIED_ONCE int book_part_of_slice(struct cpu_state *state)
{
	if (!state)
		return 0;

	struct usage *usage = &state->current.usage;

	/* What the kernel has yet to account is booked now, and must not be credited later. */
	const __u64 slice_ns =
		excess_over(bpf_ktime_get_ns() - state->since_ns, state->unbooked.run_ns);

	usage->run_ns += less(excess_over(state->followed.usage.run_ns + slice_ns, usage->run_ns),
	                      TICK_MAX_NS);
	record_followed(state, usage);
	book(state, false);
	return 0;
}

/* Books up to now in the middle of a slice. state->current is the running task. */
static __always_inline void book_running(struct cpu_state *state, const struct task_struct *task)
{
	if (switch_was_hidden(state, task, state->current.usage.switches))
		repair(state, TICK_MAX_NS, slice_of(task));
	book_part_of_slice(state);
}
