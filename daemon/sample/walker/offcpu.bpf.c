/*
 * Samples the stacks of blocked tasks. No stack is walked until a sleep has been picked, which is
 * when its length is known: as the task gets a CPU again, or in a sweep of the tasks that are still
 * asleep.
 */
#include "daemon/sample/walker/pace.bpf.h"

/* The kernel offers the helpers that read memory only to programs that declare this licence. */
char LICENSE[] SEC("license") = "GPL";

enum {
	/* Just over the time between two sweeps. */
	SWEEP_SHIFT = 30,
	SWEEP_COPY_PIECE = 4096
};

_Static_assert(sizeof(struct offcpu_header) == WALK_PREAMBLE_WORDS * sizeof(__u64), "adjacent");

struct offcpu_state {
	/* The running task if it has a checkpoint, or else 0, and stolen_ns_of() as it came. */
	__s64 pid;
	__u64 stolen_ns;
	struct pace pace;
};

struct bpf_iter_meta {
	struct seq_file *seq;
	__u64 seq_num;
} RELOCATED;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} RELOCATED;

struct sweep_state {
	__u64 n_samples;
	struct walk walk;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct offcpu_settings);
} settings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct offcpu_state);
} cpu_states SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct sweep_state);
} sweep_states SEC(".maps");

/* The cgroups whose tasks a sweep looks at. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, OFFCPU_SWEPT_MAX);
	__type(key, __u64);
	__type(value, __u8);
} swept SEC(".maps");

/* Fills in what the task waits for. False if it has no user stack that can be unwound. */
static __always_inline bool describe_sleep(struct walk *walk, struct task_struct *task, __u32 state)
{
	struct offcpu_header *header = (void *)walk->preamble;
	const struct task_struct___sleeper *more = more_of(task);

	*header = (struct offcpu_header){
		.time_ns = bpf_ktime_get_ns(),
		.syscall = OFFCPU_NO_SYSCALL,
		.state = (__u16)state,
		.in_iowait = (__u8)BPF_CORE_READ_BITFIELD_PROBED(more, in_iowait),
	};
	if (bpf_core_field_exists(more->in_memstall))
		header->in_memstall = (__u8)BPF_CORE_READ_BITFIELD_PROBED(more, in_memstall);
	if (!has_user_stack(task))
		return false;
	if (!load_registers_of(walk, task)) {
		walk->header.end = STACK_CUT_NO_REGISTERS;
		return false;
	}
	/* The threads of io_uring and vhost belong to a process, but never run its code. */
	if (walk->registers[REGISTER_PC] == 0)
		return false;
	header->syscall = load_syscall(walk, task, header->arguments);
	header->stack_pointer = walk->registers[REGISTER_SP];
	return true;
}

/* Returns the sample's size. */
static __always_inline __u64 finish_sample(struct walk *walk, __u64 blocked_ns, __u64 weight_ns,
                                           __u64 lost_ns)
{
	struct offcpu_header *header = (void *)walk->preamble;
	const __u64 size = sizeof(*header) + walk_size(walk);

	header->lost_ns = lost_ns;
	header->blocked_ns = blocked_ns;
	header->size = (__u32)size;
	walk->header.period = weight_ns;
	return size;
}

/*
 * The checkpoint from when the task came to the CPU mostly serves for its next sleep too. It needs
 * a new one only if stolen time would pass for time blocked, or to note an unusual state.
 *
 * The arguments: whether it is a preemption, the two tasks, and the first one's state.
 */
SEC("tp_btf/sched_switch")
int on_sleep(const __u64 *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct offcpu_state *cpu = only_value(&cpu_states);
	const __s64 pid = more_of(task)->pid;

	if (!cpu || pid == 0)
		return 0;

	const __u32 state = (__u8)context[0] ? 0 : (__u32)context[3];
	const bool is_usual = state == 0 || (state & TASK_INTERRUPTIBLE);
	const bool is_served = cpu->pid == pid && cpu->stolen_ns == stolen_ns_of(task);

	cpu->pid = 0;
	if ((is_usual && is_served) || (task->flags & PF_EXITING))
		return 0;

	struct sleeper *sleeper = sleeper_ensure(task);

	if (sleeper)
		sleeper->checkpoint = checkpoint_now(task, state);
	return 0;
}

static __always_inline void resume(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct offcpu_state *cpu = only_value(&cpu_states);
	const struct offcpu_settings *limits = only_value(&settings);
	const __s64 pid = more_of(task)->pid;

	if (!cpu || !limits || pid == 0)
		return;

	struct sleeper *sleeper = bpf_task_storage_get(&sleepers, task, NULL, 0);

	if (!sleeper)
		return;
	/* The tracepoint also fires when the scheduler has let the task go on. */
	if (cpu->pid != pid) {
		cpu->pid = pid;
		cpu->stolen_ns = stolen_ns_of(task);
	}

	const struct sleep_checkpoint before = sleeper->checkpoint;
	const struct sleep_checkpoint now = checkpoint_now(task, 0);

	if (before.state == 0 && before.switches == now.switches)
		return;

	const __u64 blocked_ns = blocked_between(&before, &now);
	const __u64 weight_ns =
		weigh_sleep(&sleeper->strata, blocked_ns,
	                    pace_shift(&cpu->pace, limits, sleeper->needed_copy, now.time_ns));

	/* With no sample to take twice, a race with a sweep is not worth an atomic operation. */
	if (weight_ns == 0) {
		sleeper->checkpoint = now;
		return;
	}

	struct walk *walk = sleeper_advance(sleeper, before.time_ns, &now)
	                            ? walk_begin(WALKER_ON_SAMPLE)
	                            : NULL;

	if (!walk)
		return;
	walk_kernel_stack(walk, context);
	if (describe_sleep(walk, task, before.state ?: TASK_INTERRUPTIBLE))
		walk_user_stack(walk);
	walk_limit_copy(walk, limits->ring_size);
	sleeper->needed_copy = walk->header.has_handover;

	const __u64 size = finish_sample(walk, blocked_ns, weight_ns, sleeper->lost_ns);

	if (bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, walk->preamble, size) < 0)
		sleeper->lost_ns += weight_ns;
	else
		sleeper->lost_ns = 0;
	pace_charge(&cpu->pace, limits, size, sleeper->checkpoint.time_ns);
}

/* One of these two is loaded. Each runs in the task that has just got the CPU. */
SEC("tp_btf/sched_exit_tp")
int on_resume(void *context)
{
	resume(context);
	return 0;
}

SEC("kprobe")
int on_resume_probe(void *context)
{
	resume(context);
	return 0;
}

/* The walker reads only the current task's memory, so the daemon gets a copy to unwind. */
static __always_inline void copy_stack(struct walk *walk, struct task_struct *task)
{
	struct walker_handover *handover = walk_next_word(walk);
	const __u64 start = walk->registers[REGISTER_SP] & ~(__u64)(SWEEP_COPY_PIECE - 1);
	/* Above the main thread's frames are its arguments and its environment. */
	const __u64 size_max = BPF_CORE_READ(task, mm, start_stack) - start;

	walk->header.has_handover = true;
	handover->regs = innermost_regs(walk);
	handover->file = (struct walker_file){};
	handover->offset = 0;
	__builtin_memcpy(handover->registers, walk->registers, sizeof(walk->registers));
	handover->copy_start = start;
	handover->copy_size = 0;
	for (__u64 at = 0; at < WALKER_COPY_SIZE_MAX && at <= size_max; at += SWEEP_COPY_PIECE) {
		if (bpf_copy_from_user_task((char *)(handover + 1) + at, SWEEP_COPY_PIECE,
		                            probe_pointer(start + at), task, 0) < 0)
			break;
		handover->copy_size = at + SWEEP_COPY_PIECE;
	}
}

/* The task's number in the daemon's PID namespace, outside which a sweep sees no task. */
static __always_inline __u32 visible_id(const struct task_struct___sleeper *task)
{
	const struct task_struct___sleeper *reader = more_of(bpf_get_current_task_btf());
	const __u64 level = BPF_CORE_READ(reader, thread_pid, level);
	const __u64 numbers =
		(__u64)BPF_CORE_READ(task, thread_pid) + bpf_core_field_offset(struct pid, numbers);
	const struct upid *number =
		probe_pointer(numbers + level * bpf_core_type_size(struct upid));

	return (__u32)BPF_CORE_READ(number, nr);
}

static __always_inline void read_sleeping_task(struct walk *walk, struct task_struct *task,
                                               __u32 state, __u64 cgroup_id)
{
	struct offcpu_header *header = (void *)walk->preamble;
	const struct task_struct___sleeper *more = more_of(task);

	walk->header = (struct walker_header){ .end = STACK_WHOLE };
	walk->header.n_kernel = count_frames(
		bpf_get_task_stack(task, walk->words, WALKER_KERNEL_FRAMES_MAX * sizeof(__u64), 0));
	if (describe_sleep(walk, task, state))
		copy_stack(walk, task);
	header->cgroup_id = cgroup_id;
	header->pid = visible_id(BPF_CORE_READ(more, group_leader));
	header->tid = visible_id(more);
}

static __always_inline __u64 sweep_shift(__u64 n_samples, __u64 quota)
{
	if (n_samples < quota || quota == 0)
		return THRESHOLD_SHIFT_MIN;
	return AT_MOST(SWEEP_SHIFT + n_samples / quota, THRESHOLD_SHIFT_MAX);
}

static __always_inline __u32 state_of(const struct task_struct *task)
{
	return *(const volatile __u32 *)&more_of(task)->__state;
}

/* Runs for each task, and takes the time for which it has been blocked so far. */
SEC("iter.s/task")
int sweep(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct sweep_state *progress = only_value(&sweep_states);
	const struct offcpu_settings *limits = only_value(&settings);

	if (!task || !progress || !limits)
		return 0;
	if (context->meta->seq_num == 0)
		progress->n_samples = 0;

	const struct task_struct___sleeper *more = more_of(task);
	const __u32 state = state_of(task);
	const __u64 cgroup_id = more->cgroups->dfl_cgrp->kn->id;

	if (state == 0 || (task->flags & PF_EXITING) || !bpf_map_lookup_elem(&swept, &cgroup_id))
		return 0;

	struct sleeper *sleeper = sleeper_ensure(task);

	if (!sleeper)
		return 0;

	const struct sleep_checkpoint before = sleeper->checkpoint;
	const struct sleep_checkpoint now = checkpoint_now(task, state);
	const __u64 blocked_ns = blocked_between(&before, &now);
	struct strata strata = sleeper->strata;

	/* It has set its state, but has yet to leave the CPU. */
	if (before.time_ns != 0 && before.state == 0 && before.switches == now.switches)
		return 0;
	/* It has gone to sleep since this CPU's clock was last updated. */
	if (before.time_ns != 0 && blocked_ns == 0)
		return 0;

	const __u64 weight_ns = weigh_sleep(&strata, blocked_ns,
	                                    sweep_shift(progress->n_samples, limits->sweep_quota));

	if (weight_ns > 0)
		read_sleeping_task(&progress->walk, task, state, cgroup_id);

	/* If it has woken meanwhile, what was read may be torn, and its resumption has the time. */
	if (state_of(task) == 0 || !sleeper_advance(sleeper, before.time_ns, &now))
		return 0;
	sleeper->strata = strata;
	if (weight_ns == 0)
		return 0;
	progress->n_samples++;
	bpf_seq_write(
		context->meta->seq, progress->walk.preamble,
		(__u32)finish_sample(&progress->walk, blocked_ns, weight_ns, sleeper->lost_ns));
	sleeper->lost_ns = 0;
	return 0;
}
