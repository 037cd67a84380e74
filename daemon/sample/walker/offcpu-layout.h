/* What the off-CPU programs and the daemon exchange. */
#pragma once

#include "daemon/sample/walker/layout.h"

enum {
	OFFCPU_SWEPT_MAX = 65536,
	/* For a task whose system call is not known. No call has this number. */
	OFFCPU_NO_SYSCALL = 0x7fffffff,
	/*
	 * The kernel runs the sweep until it has this much to return. Its buffer of 32 KiB then
	 * still has room for a whole sample, so that the program never runs twice for one task.
	 */
	OFFCPU_SWEEP_READ_SIZE = 8192
};

struct offcpu_settings {
	/* The least mean time between two samples on one CPU. */
	__u64 interval_ns;
	/* After each so many samples, a sweep takes half as many of the remaining tasks. */
	__u64 sweep_quota;
	/* Of each output event, in bytes. */
	__u64 ring_size;
	/* The least shift of the threshold for a task whose stacks have to wait for a table. */
	__u64 copy_shift;
};

/*
 * The least threshold, as a power of two nanoseconds, while a buffer is so full. It is 1 ms at a
 * quarter, and doubles with each further sixteenth, to 4 s.
 */
static inline __u64 offcpu_backlog_shift(__u64 used, __u64 size)
{
	if (used <= size / 4)
		return 0;
	return 16 + (used < size ? 16 * used / size : 16);
}

/* A sample starts with this. A struct walker_header and its data follow. */
struct offcpu_header {
	/* CLOCK_MONOTONIC: the task was blocked for blocked_ns until this time. */
	__u64 time_ns;
	__u64 blocked_ns;
	/* The weight of the task's earlier samples that were lost. */
	__u64 lost_ns;
	/* The task's system call. The number is negative in a page fault. */
	__s64 syscall;
	__u64 arguments[3];
	__u64 stack_pointer;
	/* These three only from a sweep. A perf record has its own. */
	__u64 cgroup_id;
	__u32 pid;
	__u32 tid;
	/* Of the whole sample. */
	__u32 size;
	/* The kernel's TASK_ bits as it went to sleep, and two of its flags. */
	__u16 state;
	__u8 in_iowait;
	__u8 in_memstall;
};
