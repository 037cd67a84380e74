/*
 * Samples the stacks of blocked tasks. No stack is walked until a sleep has been picked, which is
 * when its length is known: as the task gets a CPU again, or in a sweep of the tasks that are still
 * asleep. Only one program runs at a context switch, since most of its cost is in being called.
 */
#include "daemon/sample/walker/pace.bpf.h"
#include "daemon/sample/walker/stolen.bpf.h"

/* The kernel offers the helpers that read memory only to programs that declare this licence. */
char LICENSE[] SEC("license") = "GPL";

enum {
	/* Just over the time between two sweeps. */
	SWEEP_SHIFT = 30,
	SWEEP_COPY_PIECE = 4096
};

_Static_assert(sizeof(struct offcpu_header) == WALK_PREAMBLE_WORDS * sizeof(__u64), "adjacent");

struct offcpu_state {
	struct stolen_time running;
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
	/* The depth of the daemon's PID namespace. */
	__u64 pid_level;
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

/* The time for which there is no sample, until the daemon takes it. It outlasts the thread. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, OFFCPU_LOSSES_MAX);
	__type(key, struct offcpu_thread);
	__type(value, struct offcpu_loss);
} losses SEC(".maps");

/* The counting hook's lock_waits, while there is a hook that has one. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_ARRAY);
			__uint(max_entries, LOCK_WAIT_SLOTS);
			__uint(key_size, sizeof(__u32));
			__uint(value_size, sizeof(__u64));
		});
} lock_waits SEC(".maps");

/* Fills in what the task waits for. False if it has no user stack that can be unwound. */
static __always_inline bool describe_sleep(struct walk *walk, struct task_struct *task)
{
	struct offcpu_header *header = (void *)walk->preamble;
	const struct task_struct___sleeper *more = more_of(task);

	*header = (struct offcpu_header){
		.time_ns = bpf_ktime_get_ns(),
		.call.number = SYSCALL_NONE,
		.marks.is_uninterruptible =
			BPF_CORE_READ_BITFIELD_PROBED(more, sched_contributes_to_load),
		.marks.in_iowait = BPF_CORE_READ_BITFIELD_PROBED(more, in_iowait),
	};
	if (bpf_core_field_exists(more->in_memstall))
		header->marks.in_memstall = BPF_CORE_READ_BITFIELD_PROBED(more, in_memstall);
	if (!has_user_stack(task))
		return false;
	if (!load_registers_of(walk, task)) {
		walk->header.end = STACK_CUT_NO_REGISTERS;
		return false;
	}
	/* The threads of io_uring and vhost belong to a process, but never run its code. */
	if (walk->registers[REGISTER_PC] == 0)
		return false;
	header->call.number = load_syscall(walk, task, header->call.arguments);
	header->call.stack_pointer = walk->registers[REGISTER_SP];
	return true;
}

/* Returns the sample's size. */
static __always_inline __u64 finish_sample(struct walk *walk, __u64 blocked_ns, __u64 weight_ns)
{
	struct offcpu_header *header = (void *)walk->preamble;
	const __u64 size = sizeof(*header) + walk_size(walk);

	header->blocked_ns = blocked_ns;
	header->size = (__u32)size;
	walk->header.period = weight_ns;
	return size;
}

/* The task's number in the PID namespace of that depth, or 0 if it is above that. */
static __always_inline __u32 id_at_level(const struct task_struct___sleeper *task, __u64 level)
{
	const __u64 numbers =
		(__u64)BPF_CORE_READ(task, thread_pid) + bpf_core_field_offset(struct pid, numbers);
	const struct upid *number =
		probe_pointer(numbers + level * bpf_core_type_size(struct upid));

	return level <= BPF_CORE_READ(task, thread_pid, level) ? (__u32)BPF_CORE_READ(number, nr)
	                                                       : 0;
}

/* For the running task. */
VERIFIED_ONCE int add_loss(__u64 blocked_ns, __u64 weight_ns)
{
	const struct task_struct___sleeper *task = more_of(bpf_get_current_task_btf());
	const struct sweep_state *daemon = only_value(&sweep_states);

	if (!daemon)
		return 0;

	const struct offcpu_thread thread = {
		bpf_get_current_cgroup_id(),
		id_at_level(BPF_CORE_READ(task, group_leader), daemon->pid_level),
		id_at_level(task, daemon->pid_level),
	};
	const struct offcpu_loss *earlier = bpf_map_lookup_elem(&losses, &thread);
	const __u64 now_ns = bpf_ktime_get_ns();

	if (earlier) {
		const struct offcpu_loss sum = { earlier->weight_ns + weight_ns, earlier->from_ns,
			                         now_ns };

		/* This fails if the daemon has just taken the earlier time. */
		if (bpf_map_update_elem(&losses, &thread, &sum, BPF_EXIST) == 0)
			return 0;
	}
	bpf_map_update_elem(&losses, &thread,
	                    &(struct offcpu_loss){ weight_ns, now_ns - blocked_ns, now_ns },
	                    BPF_ANY);
	return 0;
}

static __always_inline bool has_wait_tag(const struct task_struct___sleeper *task)
{
	const __u32 index = (__u32)task->pid % LOCK_WAIT_SLOTS;
	void *tags = only_value(&lock_waits);
	const __u64 *tag = tags ? bpf_map_lookup_elem(tags, &index) : NULL;

	return tag && *tag == LOCK_WAIT_TAG(task->pid, task->nvcsw);
}

/* Takes the sample of the sleep from which the running task has just woken. Returns its size. */
static __always_inline __u64 send_sample(void *context, struct walk *walk,
                                         const struct offcpu_settings *limits, __u64 blocked_ns,
                                         __u64 weight_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct offcpu_header *header = (void *)walk->preamble;

	walk_kernel_stack(walk, context);
	if (describe_sleep(walk, task))
		walk_user_stack(walk);
	walk_limit_copy(walk, limits->ring_size);
	header->is_tagged = has_wait_tag(more_of(task));

	const __u64 size = finish_sample(walk, blocked_ns, weight_ns);

	if (bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, walk->preamble, size) < 0)
		add_loss(blocked_ns, weight_ns);
	return size;
}

static __always_inline void resume(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct offcpu_state *cpu = only_value(&cpu_states);
	const struct offcpu_settings *limits = only_value(&settings);

	if (!cpu || !limits)
		return;

	const bool has_gone_on = cpu->running.pid == more_of(task)->pid;

	stolen_on_resume(&cpu->running, task);
	if (more_of(task)->pid == 0)
		return;

	struct sleeper *sleeper = sleeper_ensure(task);

	if (!sleeper)
		return;

	const struct sleep_checkpoint before = sleeper->checkpoint;
	const struct sleep_checkpoint now = checkpoint_now(task, false);
	const bool has_slept = has_slept_between(&before, &now);

	/* The tracepoint also fires when the scheduler has let the task go on. */
	if (has_gone_on && !has_slept)
		return;

	const __u64 stolen_ns = stolen_take(task);
	const __u64 blocked_ns = has_slept ? blocked_between(&before, &now, stolen_ns) : 0;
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
	/* The kernel has hidden a resumption, so the time is of several sleeps. */
	if (now.switches - before.switches > 1) {
		add_loss(blocked_ns, weight_ns);
		return;
	}
	pace_charge(&cpu->pace, limits, send_sample(context, walk, limits, blocked_ns, weight_ns),
	            sleeper->checkpoint.time_ns);
	sleeper->needed_copy = walk->header.has_handover;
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

static __always_inline void read_sleeping_task(struct walk *walk, struct task_struct *task,
                                               __u64 cgroup_id, __u64 pid_level)
{
	struct offcpu_header *header = (void *)walk->preamble;
	const struct task_struct___sleeper *more = more_of(task);

	walk->header = (struct walker_header){ .end = STACK_WHOLE };
	walk->header.n_kernel = count_frames(
		bpf_get_task_stack(task, walk->words, WALKER_KERNEL_FRAMES_MAX * sizeof(__u64), 0));
	if (describe_sleep(walk, task))
		copy_stack(walk, task);
	header->cgroup_id = cgroup_id;
	header->pid = id_at_level(BPF_CORE_READ(more, group_leader), pid_level);
	header->tid = id_at_level(more, pid_level);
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
	if (context->meta->seq_num == 0) {
		progress->n_samples = 0;
		progress->pid_level = more_of(bpf_get_current_task_btf())->thread_pid->level;
	}

	const bool is_asleep = state_of(task) != 0;
	const __u64 cgroup_id = more_of(task)->cgroups->dfl_cgrp->kn->id;

	if ((task->flags & PF_EXITING) || !bpf_map_lookup_elem(&swept, &cgroup_id))
		return 0;

	struct sleeper *sleeper = sleeper_ensure(task);

	if (!sleeper)
		return 0;

	const struct sleep_checkpoint before = sleeper->checkpoint;
	const struct sleep_checkpoint now = checkpoint_now(task, is_asleep);
	struct strata strata = sleeper->strata;

	/* It has not got a CPU since these programs were attached. */
	if (before.time_ns == 0) {
		sleeper_advance(sleeper, 0, &now);
		return 0;
	}
	/* It may have set its state, but have yet to leave the CPU. */
	if (!is_asleep || !has_slept_between(&before, &now))
		return 0;
	/* It has gone to sleep since this CPU's clock was last updated. */
	if (blocked_between(&before, &now, 0) == 0)
		return 0;

	const __u64 blocked_ns = blocked_between(&before, &now, stolen_take(task));
	const __u64 weight_ns = weigh_sleep(&strata, blocked_ns,
	                                    sweep_shift(progress->n_samples, limits->sweep_quota));

	if (weight_ns > 0)
		read_sleeping_task(&progress->walk, task, cgroup_id, progress->pid_level);

	/* If it has woken meanwhile, what was read may be torn, and its resumption has the time. */
	if (state_of(task) == 0 || !sleeper_advance(sleeper, before.time_ns, &now))
		return 0;
	sleeper->strata = strata;
	if (weight_ns == 0)
		return 0;
	progress->n_samples++;
	bpf_seq_write(context->meta->seq, progress->walk.preamble,
	              (__u32)finish_sample(&progress->walk, blocked_ns, weight_ns));
	return 0;
}
