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

struct sched_entity {
	__u64 sum_exec_runtime;
	/* As it was when the task got the CPU, or earlier under a real-time policy. */
	__u64 prev_sum_exec_runtime;
	__u64 nr_migrations;
} RELOCATED;

struct task_struct {
	int pid;
	int tgid;
	int on_cpu;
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

struct perf_event {
	struct perf_event *group_leader;
	enum perf_event_state state;
	__u64 total_time_enabled;
	__u64 total_time_running;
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
