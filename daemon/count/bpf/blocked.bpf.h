/*
 * Records the time for which tasks are blocked on storage, on locks and for memory. Any other
 * sleep, as in epoll_wait() or on a condition variable, is a task's way of being idle, and is left
 * out.
 *
 * Locks and idle threads both sleep on futexes. Where wait-rules.h cannot tell from the call, a
 * futex counts as a lock while it is handed on: a task that has waited for it wakes the next. A JVM
 * parks each thread on a futex of its own, so there the same is asked of a whole pool.
 */
#pragma once

#include "daemon/count/bpf/task-records.bpf.h"
#include "daemon/count/bpf/wait-maps.bpf.h"

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

/* Servers also park spare threads on locks, so a wait that is longer than this counts as idle. */
#define LOCK_WAIT_MAX_NS 2000000000

/* A thread that has waited for another of its pool is a contender for so many times as long. */
#define CONTENDS_FOR_WAITS 8

/* The workers of a pool wake one another after a burst of jobs too, but not for so long. */
#define POOL_HANDED_ON_MIN_NS 20000000

/* A thread is thrashing while it stalls on a refault at least once in so many reads. */
#define THRASHING_READS 100

static __always_inline struct task_syscall syscall_of(struct task_struct *task)
{
	const void *registers = kernel_pointer((__u64)bpf_task_pt_regs(task));
	const struct pt_regs___x86 *x86 = registers;
	const struct pt_regs___arm64 *arm = registers;

	if (bpf_core_field_exists(x86->orig_ax))
		return (struct task_syscall){ (__s64)x86->orig_ax,
			                      { x86->di, x86->si, x86->dx },
			                      x86->sp };
	if (bpf_core_field_exists(arm->orig_x0))
		return (struct task_syscall){ arm->syscallno,
			                      { arm->orig_x0, arm->regs[1], arm->regs[2] },
			                      arm->sp };
	return (struct task_syscall){ .number = SYSCALL_NONE };
}

static __always_inline enum syscall_class class_of(const struct task_syscall *call)
{
	__u64 number = (__u64)call->number;

	barrier_var(number);
	if (number < HOOK_SYSCALLS)
		return columns.syscalls[number];
	return call->number < 0 ? SYSCALL_MAPPING : SYSCALL_OTHER;
}

/* Why a task goes to sleep, or 0 if that does not matter. */
static __always_inline enum hook_wait_kind reason_to_block(struct task_struct *task)
{
	const __u32 state = task->__state;
	struct sleep_marks marks = { .is_uninterruptible = (state & TASK_UNINTERRUPTIBLE) &&
		                                           !(state & TASK_NOLOAD) };

	if (marks.is_uninterruptible) {
		marks.in_iowait = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
		if (bpf_core_field_exists(task->in_memstall))
			marks.in_memstall = BPF_CORE_READ_BITFIELD_PROBED(task, in_memstall);
	} else if (!(state & TASK_INTERRUPTIBLE)) {
		return 0;
	}

	const struct task_syscall call = syscall_of(task);
	const enum syscall_class class =
		task->flags & (PF_KTHREAD | PF_IO_WORKER) ? SYSCALL_OTHER : class_of(&call);

	switch (wait_kind_of_sleep(marks, class, &call)) {
	case WAIT_KIND_IO:
		return HOOK_WAIT_IO;
	case WAIT_KIND_LOCK:
		return HOOK_WAIT_LOCK;
	case WAIT_KIND_MEMORY:
		return HOOK_WAIT_MEMORY;
	case WAIT_KIND_FUTEX:
		return HOOK_WAIT_FUTEX;
	case WAIT_KIND_POLL:
		/* A lock may well be held while a peer answers. */
		return class == SYSCALL_PEER ? 0 : HOOK_WAIT_INPUT;
	default:
		return 0;
	}
}

/*
 * The kernel marks the read of an evicted page as a stall on memory only if the page was once
 * active, and was evicted lately. When a working set does not fit, that may be as few as one read
 * in thirty. So while such stalls keep coming, the reads between them count as waits for memory
 * too.
 */
static __always_inline enum hook_wait_kind
follow_thrashing(struct waiter *waiter, struct task_struct *task, enum hook_wait_kind kind)
{
	if (!BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		return kind;
	if (kind == HOOK_WAIT_MEMORY) {
		waiter->is_thrashing = waiter->reads_left > 0;
		waiter->reads_left = THRASHING_READS;
		return kind;
	}
	if (waiter->reads_left == 0)
		return kind;

	const struct task_syscall call = syscall_of(task);
	const enum syscall_class class = class_of(&call);

	if (class != SYSCALL_MAPPING && class != SYSCALL_TRANSFER)
		return kind;
	waiter->reads_left--;
	return waiter->is_thrashing ? HOOK_WAIT_MEMORY : kind;
}

/* The running task leaves the CPU, and has not been preempted. */
VERIFIED_ONCE int blocked_on_switch(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum hook_wait_kind kind = reason_to_block(task);
	struct waiter *waiter = kind != 0 ? waiter_slot(task->pid) : NULL;

	if (!waiter || waiter->pid != task->pid)
		return 0;
	if (kind == HOOK_WAIT_IO || kind == HOOK_WAIT_MEMORY)
		kind = follow_thrashing(waiter, task, kind);
	if (kind != HOOK_WAIT_INPUT)
		waiter->blocked_ns = bpf_ktime_get_ns();
	waiter->switches = (__u16)(task->nvcsw + task->nivcsw);
	waiter->blocked_on = (__u8)kind;
	return 0;
}

VERIFIED_ONCE int has_waited(const struct futex_use *futex, __s32 pid)
{
	for (__u32 i = 0; futex && i < FUTEX_WAITERS_KEPT; i++)
		if (futex->waiters[i] == pid)
			return true;
	return false;
}

static __always_inline struct futex_use *futex_use_of(__u64 key, __u64 now_ns)
{
	const __u32 index = (key >> 40) % HOOK_FUTEX_SLOTS;
	struct futex_use *futex = bpf_map_lookup_elem(&futexes, &index);

	if (futex && futex->key != key)
		*futex = (struct futex_use){ .key = key, .since_ns = now_ns };
	return futex;
}

/* The idle workers of a ForkJoinPool wake one another all the time, so they are left out. */
static __always_inline bool is_in_java_pool(const struct task_struct *task)
{
	const char *program = task->group_leader->comm;
	const char *name = task->comm;

	return program[0] == 'j' && program[1] == 'a' && program[2] == 'v' && program[3] == 'a' &&
	       !(name[0] == 'F' && name[4] == 'J');
}

/* The same for the threads of a process whose names differ only in a number at the end. */
static __always_inline __u64 pool_of(const struct task_struct *task)
{
	__u64 hash = 0;
	__u64 stem = 0;

#pragma unroll
	for (__u32 i = 0; i < sizeof(task->comm); i++) {
		const __u8 c = (__u8)task->comm[i];

		if (c == 0)
			break;
		hash = hash * 257 + c;
		if ((__u8)(c - '0') > 9)
			stem = hash;
	}
	return HOOK_WAIT_TAG(stem, (__u64)task->tgid);
}

/*
 * Returns for how long the task's pool has been woken only by its own contenders. One that hands
 * out work has the same name at times, but seldom waits for the others.
 */
static __always_inline __u64 handed_on_in_pool_for(struct task_struct *task, __u64 blocked_ns,
                                                   __u64 now_ns)
{
	struct task_struct *waker = bpf_get_current_task_btf();
	const __u64 key = pool_of(task);
	const bool is_peer = pool_of(waker) == key;
	const __u64 until_ns = now_ns + CONTENDS_FOR_WAITS * blocked_ns;
	const struct waiter *waking = waiter_slot(waker->pid);
	struct waiter *woken = waiter_slot(task->pid);
	struct futex_use *pool = futex_use_of(key, now_ns);

	if (!pool || !waking || !woken)
		return 0;
	if (!is_peer || waking->pid != waker->pid || waking->contends_until_ns < now_ns)
		pool->since_ns = now_ns;
	if (is_peer && woken->contends_until_ns < until_ns)
		woken->contends_until_ns = until_ns;

	const __u64 span_ns = saturating_sub(now_ns, pool->since_ns);

	return span_ns >= POOL_HANDED_ON_MIN_NS ? span_ns : 0;
}

/* Notes that the task is woken from a futex. Returns for how long that has been handed on. */
static __always_inline __u64 handed_on_for(struct task_struct *task, __u64 blocked_ns, __u64 now_ns)
{
	struct task_struct *waker = bpf_get_current_task_btf();
	const struct task_syscall waking = syscall_of(waker);
	const struct task_syscall call = syscall_of(task);

	/* A timeout or a signal has ended the wait. */
	if (class_of(&waking) != SYSCALL_FUTEX || waking.arguments[0] != call.arguments[0] ||
	    waker->pid == task->pid)
		return 0;
	if (is_in_java_pool(task))
		return handed_on_in_pool_for(task, blocked_ns, now_ns);

	const __u64 space = call.arguments[1] & FUTEX_PRIVATE_FLAG ? (__u64)task->tgid : 0;
	struct futex_use *futex = futex_use_of(HOOK_WAIT_TAG(call.arguments[0], space), now_ns);

	if (!futex)
		return 0;
	if (!has_waited(futex, waker->pid))
		futex->since_ns = now_ns;
	if (!has_waited(futex, task->pid))
		futex->waiters[futex->count++ % FUTEX_WAITERS_KEPT] = task->pid;
	return saturating_sub(now_ns, futex->since_ns);
}

/* The part of a sleep that has yet to be recorded, which no other CPU then gets. */
static __always_inline __u64 take_blocked(struct waiter *waiter, __u64 now_ns)
{
	const __u64 since_ns = waiter->blocked_ns;

	if (__sync_val_compare_and_swap(&waiter->blocked_ns, since_ns, now_ns) != since_ns)
		return 0;
	return saturating_sub(now_ns, since_ns);
}

/*
 * The workers of some servers take turns to wait for a request, and the others wait for their turn
 * on a lock. So a lock has been in use only since the task that releases it was last woken by
 * input.
 */
static __always_inline __u64 waker_busy_for(__u64 now_ns)
{
	const __s32 pid = (__s32)bpf_get_current_pid_tgid();
	const struct waiter *waker = waiter_slot(pid);

	return waker && waker->pid == pid ? saturating_sub(now_ns, waker->input_ns) : now_ns;
}

static __always_inline void tag_wait(const struct task_struct *task)
{
	const __u32 index = (__u32)task->pid % LOCK_WAIT_SLOTS;
	__u64 *tag = bpf_map_lookup_elem(&lock_waits, &index);

	if (tag)
		*tag = LOCK_WAIT_TAG(task->pid, task->nvcsw);
}

static __always_inline void blocked_on_waking(struct task_struct *task)
{
	struct waiter *waiter = waiter_slot(task->pid);

	if (!waiter || waiter->blocked_on == 0 || waiter->pid != task->pid ||
	    waiter->switches != (__u16)(task->nvcsw + task->nivcsw))
		return;

	const __u64 now_ns = bpf_ktime_get_ns();
	enum hook_wait_kind kind = waiter->blocked_on;

	waiter->blocked_on = 0;
	if (kind == HOOK_WAIT_INPUT) {
		waiter->input_ns = now_ns;
		return;
	}

	const __u64 asleep_ns = take_blocked(waiter, now_ns);
	__u64 blocked_ns = asleep_ns;

	if (kind == HOOK_WAIT_LOCK || kind == HOOK_WAIT_FUTEX) {
		if (blocked_ns > LOCK_WAIT_MAX_NS)
			return;
		if (kind == HOOK_WAIT_FUTEX)
			blocked_ns = min_u64(blocked_ns, handed_on_for(task, blocked_ns, now_ns));
		blocked_ns = min_u64(blocked_ns, waker_busy_for(now_ns));
		if (kind == HOOK_WAIT_FUTEX && blocked_ns > asleep_ns / 2)
			tag_wait(task);
		kind = HOOK_WAIT_LOCK;
	} else if (kind == HOOK_WAIT_MEMORY) {
		tag_wait(task);
	}
	add_wait(cgroup_of_directly(task).id, HOOK_WAIT_IS_KIND | kind, blocked_ns);
}

/*
 * For bpf_loop(). Records how long the task in slot *first + offset has been blocked on storage or
 * for memory so far, so that a disk that hangs shows while it does.
 */
static long record_blocked_so_far(__u32 offset, const __u32 *first)
{
	const __u32 index = *first + offset;
	struct waiter *waiter = bpf_map_lookup_elem(&waiters, &index);

	if (!waiter)
		return 1;

	const enum hook_wait_kind kind = waiter->blocked_on;
	const struct task_record *record = bpf_map_lookup_elem(&tasks, &index);

	if ((kind != HOOK_WAIT_IO && kind != HOOK_WAIT_MEMORY) || !record)
		return 0;

	const struct task_struct *task = kernel_pointer(record->address);

	if (BPF_CORE_READ(task, pid) == waiter->pid &&
	    (BPF_CORE_READ(task, __state) & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE)) &&
	    (__u16)(BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw)) == waiter->switches)
		add_wait(record->cgroup_id, HOOK_WAIT_IS_KIND | kind,
		         take_blocked(waiter, bpf_ktime_get_ns()));
	return 0;
}
