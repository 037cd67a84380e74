/* Opens and reads counting events. Each is read with PERF_FORMAT_GROUP, even if it is alone. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* As a target's CPU, this stands for the calling thread, on whichever CPU it runs. */
#define COUNTER_ANY_CPU UINT32_MAX

struct counter_target {
	/* -1 to count all that runs on the CPU. */
	int cgroup_fd;
	uint32_t cpu;
	/* -1 to lead a group. */
	int group_fd;
};

/* The layout that read() gives. */
struct counter_values {
	uint64_t count;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t values[];
};

/* Returns a descriptor. A leader starts disabled, so that its whole group starts at once. */
int counter_open(const struct perf_event_attr *event, const struct counter_target *target);

/* The same on the calling thread, on whichever CPU it runs. */
int counter_open_own(const struct perf_event_attr *event, int group_fd);

/*
 * The same on each process that parent starts from now on. Counting starts at that process's exec,
 * and includes its descendants. The caller must not enable the group, or it would count parent too.
 * The group is never pinned.
 */
int counter_open_children(const struct perf_event_attr *event, pid_t parent, int group_fd);

/* Opens an event that counts nothing, to learn whether any event can be opened on the target. */
int counter_open_dummy(const struct counter_target *target);

/*
 * While no task or cgroup event exists, the kernel patches out its perf scheduler hooks, and the
 * next open waits about 15 ms for them to be patched in. This opens a dummy event on the caller's
 * own task, which keeps the hooks in for as long as it is open.
 */
int counter_open_anchor(void);

int counter_enable(int fd);
int counter_disable(int fd);

/* The kernel's ID of the event, which is unique since boot. */
int counter_id(int fd, uint64_t *ret);

/*
 * Reads a group of up to capacity members. The kernel breaks groups up when their CPU goes offline,
 * so count may be less than was opened. Fails with -ENODATA if a pinned group lost its counters.
 */
int counter_read(int fd, struct counter_values *ret, size_t capacity);

static inline size_t counter_values_size(size_t capacity)
{
	return sizeof(struct counter_values) + capacity * sizeof(uint64_t);
}
