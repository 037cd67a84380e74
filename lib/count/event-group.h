/*
 * One group of perf events on one CPU: opening, reading and closing it, within the descriptor
 * budget. A member that cannot be opened keeps the reason, and the others count without it.
 */
#pragma once

#include "lib/base/bitmap.h"
#include "lib/count/accumulator.h"
#include "lib/count/fd-budget.h"
#include "lib/event/event.h"

#include <sys/types.h>

#define GROUP_CAUSE_HOST_WIDE "its PMU counts for a whole socket or device, never for a cgroup"

struct group_member {
	int fd;
	/* The last values that were read from fd. */
	struct scaler_counts last;
	/* Why fd is closed, or could not be read. */
	struct counter_fault fault;
	/* fd is closed because the event is not meant for this CPU, so nothing is missing. */
	bool elsewhere;

	/*
	 * These members persist when fd is reopened. Only the kernel back end takes its totals from
	 * them.
	 */
	struct accumulator accumulator;
	bool has_counted;
	/* CLOCK_MONOTONIC: all time up to this is either counted or recorded as missed. */
	uint64_t covered_ns;
};

#define GROUP_MEMBER_EMPTY ((struct group_member){ .fd = -1 })

/* A group points into two arrays that the caller owns. Each has one element for every member. */
struct event_group {
	const struct pmud_event *events;
	struct group_member *members;
	size_t size;
	/* The index of the first event in its list. */
	size_t leader;
};

/*
 * The group whose leader has that index in the list, or one of size 0 past the end. members has an
 * element for each event in the list, or is NULL.
 */
struct event_group event_group_at(const struct pmud_event_list *list, struct group_member *members,
                                  size_t leader);

#define EVENT_GROUP_FOREACH(group, list, members)                                           \
	for (struct event_group group = event_group_at(list, members, 0); (group).size > 0; \
	     (group) = event_group_at(list, members, (group).leader + (group).size))

/* An array of members that are not open, or NULL without memory. */
struct group_member *event_group_new_members(size_t count);

/* Closes any number of members, of one group or of several. */
void event_group_close(struct group_member *members, size_t count, struct fd_budget *budget);

/* The target for which groups are opened: a CPU, and a cgroup, process or device. */
struct group_site {
	const char *sysfs;
	struct fd_budget *budget;
	/* A client holds the hardware counters. */
	bool paused;
	/* -1 for all that runs on the CPU. */
	int cgroup_fd;
	/* Why the cgroup could not be opened, or 0. */
	int cgroup_error;
	uint32_t cpu;
	/* On a hybrid processor, the core PMU of that CPU. */
	const char *core_pmu;
	/* If not 0, the events are for this process's children, and cpu is COUNTER_ANY_CPU. */
	pid_t parent;
	/* For a device, the CPUs through which it is read. Else NULL. */
	const struct bitmap *device_cpus;
	/*
	 * How many descriptors are about to be closed. Until then the budget may be exceeded by
	 * that many.
	 */
	uint64_t closing_fds;
};

/*
 * Opens the members that can be opened, disabled. The first of them is the leader. previous, which
 * may be NULL, is the same group's members on another CPU, whose diagnosis is reused if a member
 * fails in the same way.
 */
void event_group_open(const struct event_group *group, const struct group_site *site,
                      const struct group_member *previous);
void event_group_enable(const struct event_group *group, const struct group_site *site);

/* Adds what has been counted since the last read to each member's accumulator. */
void event_group_read(const struct event_group *group, uint32_t cpu, uint64_t now_ns);

/*
 * Whether a pinned group has lost its counters, which lasts until it is opened again. This is for a
 * group that is not otherwise read.
 */
bool event_group_is_pinned_out(const struct event_group *group);

/* Frees the hardware counters at once, even if a BPF map or systemd still has the events open. */
void event_group_disable(const struct event_group *group);

/* Records the fault in every member that is open. */
void event_group_set_faults(const struct event_group *group, struct counter_fault fault);

/* Whether a member has a fault that may go away if the group is opened again. */
bool event_group_wants_retry(const struct event_group *group, const struct fd_budget *budget);

/*
 * Whether a member takes one of the core PMU's counters, and so must stop while a client holds the
 * hardware counters.
 */
bool event_group_uses_core_pmu(const struct event_group *group, const char *sysfs);

/*
 * Whether both have the same encodings, and the same pinned and exclusive bits. Names may differ.
 */
bool event_group_same_events(const struct event_group *a, const struct event_group *b);

size_t event_group_descriptors(const struct event_group *group);

/* Whether an open member needs a hardware counter, and so may be multiplexed. */
bool event_group_may_wait(const struct event_group *group);
