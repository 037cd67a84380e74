/*
 * The BPF programs. They attribute each CPU's counts to the cgroup that has been running, whenever
 * that changes, and notify the daemon of cgroups that are created and removed.
 *
 * The programs that attribute run with interrupts or preemption off, and touch only their own CPU's
 * state and entries, so none needs a lock.
 */
#include "daemon/count/bpf/blocked.bpf.h"
#include "daemon/count/bpf/hidden-switches.bpf.h"
#include "daemon/count/bpf/moves.bpf.h"
#include "daemon/count/bpf/run-delay.bpf.h"

#include <stddef.h>

#include <bpf/bpf_tracing.h>

/*
 * The kernel offers bpf_perf_event_read_value() and its structs only to programs that declare this
 * licence.
 */
char LICENSE[] SEC("license") = "GPL";

/* The tests compile a hook of their own, which acts as if the kernel hid some switches. */
#ifndef SWITCH_IS_HIDDEN
#define SWITCH_IS_HIDDEN(previous, next) false
#endif

static __always_inline struct task_view view_of(const struct task_struct *task)
{
	return (struct task_view){ (__u64)task, task->pid, cgroup_of(task), usage_of(task) };
}

/* A function of its own, since its callers go on to need most of BPF's stack. */
VERIFIED_ONCE int view_current(struct cpu_state *state)
{
	if (state)
		state->current = view_of(bpf_get_current_task_btf());
	return 0;
}

/* Tracks the running task in its present cgroup. Its usage in state->current is all attributed. */
VERIFIED_ONCE int track_current(struct cpu_state *state)
{
	if (!state)
		return 0;

	const struct task_struct *task = bpf_get_current_task_btf();
	const struct cgroup_ref cgroup = cgroup_of(task);
	struct task_record *record = record_slot(state, task->pid);

	track_task(state, task, &cgroup, &state->current.usage);
	if (record)
		record_write(record, (__u64)task, task->pid, cgroup.id, &state->current.usage);
	return 0;
}

/*
 * The common part of a switch. Linux allows a chain of calls 512 bytes of stack in all, so this
 * function's frame must not lie under the repair of a hidden switch, which takes most of that.
 */
static __noinline int switch_tasks(struct cpu_state *state, const struct task_struct *previous,
                                   const struct task_struct *next)
{
	const struct cgroup_ref next_owner = cgroup_of_directly(next);
	struct task_usage usage = usage_of(previous);

	if (state->tracked.cgroup.id == 0) {
		state->since_ns = bpf_ktime_get_ns();
	} else {
		const bool switched = state->tracked.cgroup.id != next_owner.id;

		record_tracked(state, &usage);
		state->switches++;

		/* An idle CPU has nothing unattributed, so that no reading need wake it. */
		if (switched || next->pid == 0)
			attribute_to_owner(state, switched);
	}
	usage = usage_of(next);
	track_task(state, next, &next_owner, &usage);
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *previous, struct task_struct *next)
{
	struct cpu_state *state = own_state();

	if (!state || state->stopped || SWITCH_IS_HIDDEN(previous, next))
		return 0;

	const __u64 owner_id = state->tracked.cgroup.id;

	/* The kernel has already counted this switch. */
	const bool hidden =
		switch_was_hidden(state, previous, previous->nvcsw + previous->nivcsw - 1);

	if (owner_id != 0 && (hidden || cgroup_of_directly(previous).id != owner_id)) {
		view_current(state);
		state->current.usage.switches--;
		if (hidden)
			repair_hidden_switch(state, 0, slice_of(previous));
		else
			divide_moved_slice(state, previous->tgid);
	}
	switch_tasks(state, previous, next);
	if (!counts_waits(next))
		return 0;
	state->delay_ns += run_delay_on_switch(previous, next, state->tracked.cgroup.id);
	if (!preempt && previous->__state != 0)
		blocked_on_switch();
	return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(on_waking, struct task_struct *task)
{
	if (counts_waits(task))
		blocked_on_waking(task);
	return 0;
}

SEC("tp_btf/sched_migrate_task")
int BPF_PROG(on_migrate, struct task_struct *task)
{
	const struct cpu_state *state = own_state();

	if (state && !state->stopped && counts_waits(task))
		run_delay_on_migrate(task);
	return 0;
}

/*
 * For bpf_loop(). Finds out what another CPU is running, without interrupting it. What its state
 * says holds only if the tracked task has neither left the CPU nor been moved.
 */
static long survey_cpu(__u32 cpu, const void *unused)
{
	struct cpu_state *state = bpf_map_lookup_elem(&states, &cpu);

	if (!state)
		return 1;

	const struct task_view *tracked = &state->tracked;
	const struct task_struct *task = kernel_pointer(tracked->address);
	const __u64 switches = BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
	const __u64 id = tracked->cgroup.id;

	if (id == 0 || switches != tracked->usage.switches)
		state->surveyed = HOOK_RUNNING_UNKNOWN;
	else if (tracked->pid == 0)
		state->surveyed = HOOK_RUNNING_IDLE;
	else
		state->surveyed = cgroup_of(task).id == id ? id : HOOK_RUNNING_UNKNOWN;
	return 0;
}

/* The first slot of one word of the marks map, and that word. */
struct marked_slots {
	__u32 first;
	__u64 word;
};

/* For bpf_loop(). */
static long reconcile_if_marked(__u32 offset, const struct marked_slots *marked)
{
	if (!(marked->word >> offset % 64 & 1))
		return 0;
	reconcile_slot(offset, &marked->first);
	if (counts_waits(bpf_get_current_task_btf()))
		reconcile_delay(offset, &marked->first);
	return 0;
}

/* Reconciles the 64 records from that slot, or those of them that are marked. */
VERIFIED_ONCE int reconcile_word(__u32 first, bool all)
{
	const __u32 index = first / 64;
	const __u64 *word = bpf_map_lookup_elem(&marks, &index);

	if (!word)
		return 0;

	struct marked_slots marked = { first, all ? ~0ULL : *word };

	if (marked.word != 0)
		bpf_loop(64, reconcile_if_marked, &marked, 0);
	return 0;
}

/* When a CPU goes offline its events are detached for good, though their state may not show it. */
VERIFIED_ONCE int is_event_enabled(__u32 index, __u64 id)
{
	const struct perf_event *event = event_at(index);

	return event && BPF_CORE_READ(event, id) == id &&
	       (BPF_CORE_READ(event, attach_state) & PERF_ATTACH_CONTEXT) &&
	       BPF_CORE_READ(event, state) >= PERF_EVENT_STATE_INACTIVE;
}

/*
 * Never attached: the daemon runs it on the CPUs that it chooses. Returns whether the hook was
 * stopped there.
 */
SEC("raw_tp")
int flush(struct hook_flush *arguments)
{
	struct cpu_state *state = own_state();
	const struct task_struct *current = bpf_get_current_task_btf();

	if (!state)
		return 0;
	if (arguments->mode == HOOK_CHECK_EVENT)
		return is_event_enabled((__u32)arguments->key, arguments->live);
	if (arguments->mode == HOOK_SURVEY)
		return bpf_loop((__u32)arguments->key, survey_cpu, NULL, 0) < 0;
	if (arguments->mode == HOOK_RECONCILE || arguments->mode == HOOK_RECONCILE_MARKED) {
		for (__u32 i = 0; i < HOOK_RECONCILE_BATCH; i += 64)
			reconcile_word((__u32)arguments->key + i,
			               arguments->mode == HOOK_RECONCILE);
		return 0;
	}
	if (arguments->mode == HOOK_BLOCKED) {
		__u32 first = (__u32)arguments->key;

		if (counts_waits(current))
			bpf_loop(HOOK_RECONCILE_BATCH, record_blocked_so_far, &first, 0);
		return 0;
	}

	const int was_stopped = state->stopped != 0;

	view_current(state);
	if (state->tracked.cgroup.id != 0) {
		if (state->current.cgroup.id != state->tracked.cgroup.id &&
		    !switch_was_hidden(state, current, state->current.usage.switches))
			divide_moved_slice(state, current->tgid);
		attribute_running(state, current);
		track_current(state);
		if (counts_waits(current))
			run_delay_on_flush();
	}
	if (arguments->mode == HOOK_STOP) {
		state->tracked.cgroup.id = 0;
		state->stopped = true;
	}
	if (arguments->mode != HOOK_RUN)
		return was_stopped;

	const __u64 live = arguments->live;
	const __u64 fresh = state->tracked.cgroup.id == 0 ? live : live & ~state->live;

	state->fields = arguments->fields;
	for (__u32 i = 0; i < columns.n_plain + columns.n_timed && i < HOOK_COLUMNS_MAX; i++)
		if (fresh >> i & 1)
			begin_column(state, bpf_get_smp_processor_id(), i);
	if (state->tracked.cgroup.id == 0)
		state->since_ns = bpf_ktime_get_ns();
	state->live = live;
	track_current(state);
	state->stopped = false;
	return was_stopped;
}

/* Tells the daemon when it need not look for CPUs that have come or gone. */
SEC("tp_btf/cpuhp_enter")
int BPF_PROG(on_hotplug)
{
	struct hook_losses *lost = only_value(&losses);

	if (lost)
		__sync_fetch_and_add(&lost->hotplug_steps, 1);
	return 0;
}

static __always_inline bool is_v2(const struct cgroup *cgroup)
{
	return cgroup->root->hierarchy_id == 0;
}

/* This notification only wakes the daemon, so it is not counted as lost if the ring is full. */
static __always_inline void notify_move(void)
{
	__u64 kind = HOOK_NOTIFY_MOVE;

	bpf_ringbuf_output(&notices, &kind, sizeof(kind), BPF_RB_FORCE_WAKEUP);
}

static __always_inline void notify(__u64 kind, const struct cgroup *cgroup)
{
	struct hook_notification notification = { .kind = kind,
		                                  .id = cgroup->kn->id,
		                                  .time_ns = bpf_ktime_get_ns() };
	__u64 size = offsetof(struct hook_notification, name);

	if (kind == HOOK_NOTIFY_MKDIR) {
		const long length =
			bpf_probe_read_kernel_str(notification.name, sizeof(notification.name),
		                                  BPF_CORE_READ(cgroup, kn, name));

		notification.parent_id = cgroup->self.parent->cgroup->kn->id;
		if (length > 0)
			size += (__u64)length;

		/* The verifier of Linux 6.1 must see the bound on the value that is passed. */
		barrier_var(size);
		if (size > sizeof(notification))
			size = sizeof(notification);
	}

	/*
	 * The daemon handles these at its next reading, and is woken only if the ring is filling.
	 */
	const bool urgent = bpf_ringbuf_query(&notices, BPF_RB_AVAIL_DATA) > HOOK_RINGBUF_SIZE / 4;

	if (bpf_ringbuf_output(&notices, &notification, size,
	                       urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) == 0)
		return;

	struct hook_losses *lost = only_value(&losses);

	if (lost)
		__sync_fetch_and_add(&lost->notifications, 1);
}

SEC("tp_btf/cgroup_mkdir")
int BPF_PROG(on_mkdir, struct cgroup *cgroup)
{
	if (is_v2(cgroup))
		notify(HOOK_NOTIFY_MKDIR, cgroup);
	return 0;
}

SEC("tp_btf/cgroup_rmdir")
int BPF_PROG(on_rmdir, struct cgroup *cgroup)
{
	if (is_v2(cgroup))
		notify(HOOK_NOTIFY_RMDIR, cgroup);
	return 0;
}

/* A task that has just been moved did its unattributed work in the cgroup that its record names. */
static __always_inline void view_before_move(const struct task_record *record,
                                             struct task_view *view)
{
	if (record && record_is_of(record, view->address, view->pid))
		view->cgroup = (struct cgroup_ref){ record->cgroup_id, 0 };
}

static __always_inline void move_running(struct cpu_state *state, const struct task_struct *task)
{
	view_current(state);
	view_before_move(record_slot(state, task->pid), &state->current);
	attribute_running(state, task);
	track_current(state);
}

static __noinline int move_off_cpu_task(struct cpu_state *state, const struct task_struct *task)
{
	struct task_record *record = record_slot(state, task->pid);
	struct task_view view = { .address = (__u64)task, .pid = task->pid };

	if (!record || task_look_up(&view) != TASK_OFF_CPU)
		return 0;
	view_before_move(record, &view);
	record_reconcile(record, &view);
	record_write(record, view.address, view.pid, cgroup_of(task).id, &view.usage);
	return 0;
}

/*
 * A task that moves itself changes the running cgroup without a context switch. For a task that
 * another one moves, see moves.bpf.h.
 */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_move, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
	const struct task_struct *current = bpf_get_current_task_btf();
	struct cpu_state *state = own_state();

	if (!state || !is_v2(cgroup))
		return 0;
	if (task != current || task->signal->nr_threads > 1) {
		move_save(task);
		notify_move();
	}
	if (state->tracked.cgroup.id == 0)
		return 0;
	if (task != current)
		move_off_cpu_task(state, task);
	if (task->signal == current->signal)
		move_running(state, current);
	return 0;
}

/* So that a new task has a record even if its first switch is hidden. */
SEC("tp_btf/task_newtask")
int BPF_PROG(on_fork, struct task_struct *task)
{
	const __u32 index = (__u32)task->pid & (columns.n_tasks - 1);
	struct task_record *record = bpf_map_lookup_elem(&tasks, &index);
	const struct task_usage usage = usage_of(task);

	if (record && task->pid != 0)
		record_write(record, (__u64)task, task->pid, cgroup_of(task).id, &usage);
	if (counts_waits(task))
		run_delay_on_fork(task);
	return 0;
}

/* The last chance to reconcile a task's record. */
SEC("tp_btf/sched_process_free")
int BPF_PROG(on_free, struct task_struct *task)
{
	const __u32 index = (__u32)task->pid & (columns.n_tasks - 1);
	struct task_record *record = bpf_map_lookup_elem(&tasks, &index);

	if (!record || !record_is_of(record, (__u64)task, task->pid))
		return 0;

	const struct task_view view = view_of(task);

	record_reconcile(record, &view);
	if (counts_waits(task))
		credit_delay(&view.cgroup, task->pid, task->sched_info.run_delay);
	record->freed = true;
	record_mark(task->pid, false);
	return 0;
}
