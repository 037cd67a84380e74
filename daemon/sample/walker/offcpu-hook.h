/*
 * The BPF programs of [OffCPU], loaded and attached: see offcpu.bpf.c. They unwind with the tables
 * of the walker that they were loaded with. A sleep that ends goes to its CPU's output event, and
 * one that goes on is found by a sweep.
 */
#pragma once

#include "daemon/sample/walker/offcpu-layout.h"
#include "daemon/sample/walker/walker.h"

struct offcpu_hook;

int offcpu_hook_new(const struct walker *walker, struct offcpu_hook **ret,
                    struct pmud_error *error);
void offcpu_hook_free(struct offcpu_hook *hook);

/* Sets the event, opened with walker_output_attr(), that gets a CPU's samples. -1 for none. */
int offcpu_hook_set_output(const struct offcpu_hook *hook, uint32_t cpu, int fd);

/* Sets the most samples a second on each CPU, and the size of the output events' rings. */
int offcpu_hook_set_limits(struct offcpu_hook *hook, uint64_t frequency, size_t ring_size);

/* Says how much the copies take that wait for tables, so that fewer come as they near the limit. */
void offcpu_hook_set_backlog(struct offcpu_hook *hook, size_t bytes, size_t bytes_max);

/* Has the samples go by that map of the counting hook's: see LOCK_WAIT_TAG(). fd may be -1. */
void offcpu_hook_set_lock_waits(struct offcpu_hook *hook, int fd);

/* Takes one thread's time for which there are no samples. False if there is none left. */
bool offcpu_hook_take_loss(const struct offcpu_hook *hook, struct offcpu_thread *ret_thread,
                           struct offcpu_loss *ret);

/* Drops the cgroup's samples in the kernel. */
void offcpu_hook_ignore(const struct offcpu_hook *hook, uint64_t cgroup_id);
/* Has sweeps look at the cgroup's tasks. */
int offcpu_hook_include(struct offcpu_hook *hook, uint64_t cgroup_id);
/* Undoes both, for all cgroups. */
void offcpu_hook_forget_cgroups(struct offcpu_hook *hook);

/*
 * Returns a descriptor. To read it, OFFCPU_SWEEP_READ_SIZE bytes at a time, runs a sweep. That may
 * block for as long as a task's stack takes to be paged in. Only one sweep may run at a time.
 */
int offcpu_hook_open_sweep(const struct offcpu_hook *hook);

/* Whether it is in the scheduler's own code. Always false if the kernel hides its addresses. */
bool offcpu_hook_is_in_scheduler(const struct offcpu_hook *hook, uint64_t address);
