/*
 * The kinds of wait, and the rules that tell the kind of one sleep. The counting hook sums blocked
 * time by them, and [OffCPU] labels its samples by them. This is also compiled for BPF.
 */
#pragma once

#include <linux/futex.h>
#include <linux/types.h>
#include <stdbool.h>

/* The values are stored on disk: add new ones at the end. */
enum wait_kind {
	/* The sample is not off-CPU, or was recorded by perf. */
	WAIT_KIND_UNKNOWN,
	WAIT_KIND_IO,
	WAIT_KIND_LOCK,
	WAIT_KIND_MEMORY,
	/* On a futex that is not known to be a lock, such as a condition variable. */
	WAIT_KIND_FUTEX,
	/* For input or a peer: poll() and its relatives, sockets, pipes and terminals. */
	WAIT_KIND_POLL,
	WAIT_KIND_SLEEP,
	WAIT_KIND_OTHER,
	/* The time of sleeps whose samples were lost. It has no stack. */
	WAIT_KIND_LOST,
	N_WAIT_KINDS
};

/* What a system call sleeps for. */
enum syscall_class {
	SYSCALL_OTHER,
	SYSCALL_FUTEX,
	SYSCALL_FILE_LOCK,
	SYSCALL_STORAGE,
	/* If it cannot be interrupted, for storage, and otherwise for input. */
	SYSCALL_TRANSFER,
	/* For a server's next request. */
	SYSCALL_REQUEST,
	/* For any other input or peer. */
	SYSCALL_PEER,
	SYSCALL_TIMER,
	/* If it cannot be interrupted, for the address space's lock. A page fault counts as one. */
	SYSCALL_MAPPING,
};

enum {
	/* For a task that is in no system call and in no fault. No call has this number. */
	SYSCALL_NONE = 0x7fffffff,
	/* The value of a glibc mutex that has waiters. */
	MUTEX_CONTENDED = 2,
	/* musl's condition variables wait for that value too, on a word in the caller's frame. */
	FRAME_SIZE_MAX = 4096
};

/* A task's system call. The number is negative in a page fault. */
struct task_syscall {
	__s64 number;
	__u64 arguments[3];
	__u64 stack_pointer;
};

/* How the kernel has marked a task that sleeps. */
struct sleep_marks {
	/* As the load average counts it, which leaves out idle kernel threads. */
	bool is_uninterruptible;
	bool in_iowait;
	bool in_memstall;
};

static inline __attribute__((always_inline)) bool is_mutex_call(const struct task_syscall *call)
{
	const int command = (int)call->arguments[1] & FUTEX_CMD_MASK;

	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
		return true;
	return command == FUTEX_WAIT && (__u32)call->arguments[2] == MUTEX_CONTENDED &&
	       call->arguments[0] - call->stack_pointer > FRAME_SIZE_MAX;
}

static inline __attribute__((always_inline)) enum wait_kind
wait_kind_of_sleep(struct sleep_marks marks, enum syscall_class class,
                   const struct task_syscall *call)
{
	if (marks.is_uninterruptible && marks.in_memstall)
		return WAIT_KIND_MEMORY;
	if (marks.is_uninterruptible && marks.in_iowait)
		return WAIT_KIND_IO;

	switch (class) {
	case SYSCALL_FUTEX:
		return is_mutex_call(call) ? WAIT_KIND_LOCK : WAIT_KIND_FUTEX;
	case SYSCALL_FILE_LOCK:
		return WAIT_KIND_LOCK;
	case SYSCALL_STORAGE:
		return WAIT_KIND_IO;
	case SYSCALL_TRANSFER:
		return marks.is_uninterruptible ? WAIT_KIND_IO : WAIT_KIND_POLL;
	case SYSCALL_REQUEST:
	case SYSCALL_PEER:
		return marks.is_uninterruptible ? WAIT_KIND_OTHER : WAIT_KIND_POLL;
	case SYSCALL_TIMER:
		return WAIT_KIND_SLEEP;
	case SYSCALL_MAPPING:
		return marks.is_uninterruptible ? WAIT_KIND_LOCK : WAIT_KIND_OTHER;
	default:
		return WAIT_KIND_OTHER;
	}
}

/*
 * One sleep does not show that a WAIT_KIND_FUTEX is for a lock: that takes knowing who wakes whom,
 * which the counting hook follows. Nor does it show that a read is due to thrashing. When a task is
 * woken from either, the hook writes this tag to an array, lock_waits, at the task's ID modulo
 * LOCK_WAIT_SLOTS. [OffCPU] reads it as the task resumes.
 */
#define LOCK_WAIT_TAG(pid, switches) ((__u64)(pid) << 32 | (__u32)(switches))
#define LOCK_WAIT_SLOTS 1024
