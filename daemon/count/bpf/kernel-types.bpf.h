/* The kernel's structs that the BPF programs read, declared for CO-RE relocation. */
#pragma once

#include <linux/types.h>

/* Only the members that are used. libbpf finds where the running kernel keeps them. */
#define RELOCATED __attribute__((preserve_access_index))

struct kernfs_node {
	const char *name;
	__u64 id;
} RELOCATED;

struct cgroup_root {
	int hierarchy_id;
} RELOCATED;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} RELOCATED;

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
} RELOCATED;

struct css_set {
	struct cgroup *dfl_cgrp;
} RELOCATED;

struct signal_struct {
	int nr_threads;
} RELOCATED;

struct rq {
	int cpu;
	__u64 clock;
	__u64 prev_steal_time;
} RELOCATED;

/* One cgroup's run queue on one CPU. */
struct cfs_rq {
	struct rq *rq;
	int throttle_count;
	__u64 throttled_clock_pelt_time;
	__u64 throttled_clock_self_time;
} RELOCATED;

/* The times are by the run queue's clock. */
struct sched_info {
	unsigned long long run_delay;
	unsigned long long last_arrival;
	unsigned long long last_queued;
} RELOCATED;

/* A task's registers as it entered the kernel. The suffix is no part of the kernel's name. */
struct pt_regs___x86 {
	unsigned long di;
	unsigned long si;
	unsigned long dx;
	unsigned long orig_ax;
	unsigned long sp;
} RELOCATED;

struct pt_regs___arm64 {
	__u64 regs[31];
	__u64 sp;
	__u64 orig_x0;
	__s32 syscallno;
} RELOCATED;

struct sched_entity {
	__u64 sum_exec_runtime;
	/* As it was when the task got the CPU, or earlier under a real-time policy. */
	__u64 prev_sum_exec_runtime;
	__u64 nr_migrations;
	struct cfs_rq *cfs_rq;
} RELOCATED;

struct task_struct {
	int pid;
	int tgid;
	char comm[16];
	struct task_struct *group_leader;
	/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
	unsigned int __state;
	unsigned int flags;
	int on_cpu;
	int on_rq;
	unsigned in_iowait : 1;
	unsigned in_memstall : 1;
	struct sched_info sched_info;
	struct sched_entity se;
	unsigned long nvcsw;
	unsigned long nivcsw;
	unsigned long min_flt;
	unsigned long maj_flt;
	struct css_set *cgroups;
	struct signal_struct *signal;
} RELOCATED;

enum perf_event_state {
	PERF_EVENT_STATE_INACTIVE = 0,
	PERF_EVENT_STATE_ACTIVE = 1
};

/* One 64-bit number, inside structs that differ between architectures. */
typedef struct {
	__u64 unknown;
} local64_t;

#define PERF_ATTACH_CONTEXT 0x01

struct perf_event {
	local64_t count;
	struct perf_event *group_leader;
	enum perf_event_state state;
	unsigned int attach_state;
	__u64 total_time_enabled;
	__u64 total_time_running;
	__u64 id;
} RELOCATED;

struct bpf_event_entry {
	struct perf_event *event;
} RELOCATED;

/* In an array of perf events, value is where the pointers to their entries begin. */
struct bpf_array {
	char value[0];
} RELOCATED;

/* Turns a stored kernel address into a pointer that only bpf_probe_read_kernel() may follow. */
static inline const void *kernel_pointer(__u64 address)
{
	return (const void *)address; /* NOLINT(performance-no-int-to-ptr) */
}
