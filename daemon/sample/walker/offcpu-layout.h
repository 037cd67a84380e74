/* What the off-CPU programs and the daemon exchange. */
#pragma once

#include "daemon/sample/walker/layout.h"
#include "lib/sample/wait-rules.h"

enum {
	OFFCPU_SWEPT_MAX = 65536,
	OFFCPU_LOSSES_MAX = 16384,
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
	struct task_syscall call;
	/* These three only from a sweep. A perf record has its own. */
	__u64 cgroup_id;
	__u32 pid;
	__u32 tid;
	/* Of the whole sample. */
	__u32 size;
	struct sleep_marks marks;
	/* The counting hook has found this futex to be a lock, or this read to be for memory. */
	bool is_tagged;
};

/* The map "losses" has an entry for each thread that has had sleeps for which there is no sample.
 */
struct offcpu_thread {
	__u64 cgroup_id;
	__u32 pid;
	__u32 tid;
};

struct offcpu_loss {
	__u64 weight_ns;
	/* CLOCK_MONOTONIC: when the first of those sleeps began, and when the last ended. */
	__u64 from_ns;
	__u64 to_ns;
};
